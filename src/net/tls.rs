//! Whom to trust over HTTPS.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error};
use rustls::{RootCertStore, SignatureScheme};

use crate::model::words;
use crate::model::words::describe;
use crate::sys::threads;
use crate::text::{Block, Lines};

const LARGEST_BUNDLE: u64 = 4 * 1024 * 1024;

#[derive(Debug)]
pub struct Tls {
    /// `None` is the system's.
    roots: Option<Vec<CertificateDer<'static>>>,
    insecure: bool,
    /// Built on first use: reading the system's roots takes milliseconds.
    config: OnceLock<Result<Arc<ClientConfig>, Error>>,
}

impl Tls {
    /// Reading `ca_cert` must not outlast `until`.
    pub fn new(ca_cert: Option<&Path>, insecure: bool, until: Option<Instant>) -> Result<Self> {
        let read = |path: &Path| {
            let owned = path.to_owned();
            let roots = threads::within(until, move || read_roots(&owned));
            roots
                .unwrap_or_else(|error| Err(error.into()))
                .with_context(|| format!("--ca-cert {}", words::path(path)))
        };
        Ok(Self {
            roots: ca_cert.map(read).transpose()?,
            insecure,
            config: OnceLock::new(),
        })
    }

    pub fn begin(&self, host: &str) -> io::Result<ClientConnection> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(io::Error::other)?;
        let config = self.config.get_or_init(|| self.configure()).clone();
        config
            .and_then(|config| ClientConnection::new(config, name))
            .map_err(io::Error::other)
    }

    fn configure(&self) -> Result<Arc<ClientConfig>, Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trusted = (!self.insecure).then(|| {
            let certificates = self
                .roots
                .clone()
                .unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(certificates.iter().cloned());
            (store, certificates)
        });
        let verifier = Arc::new(Verifier {
            trusted,
            algorithms: provider.signature_verification_algorithms,
        });
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let mut config = builder
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_no_client_auth();
        // A resumed session would show no certificate, and so hide one that has changed.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Arc::new(config))
    }
}

fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_BUNDLE + 1).read_to_end(&mut bytes));
    ensure!(
        read.map_err(|error| anyhow!(describe(&error)))? as u64 <= LARGEST_BUNDLE,
        "larger than 4 MiB"
    );
    // Editors and YAML add byte-order marks, UTF-16 and indentation, none of which PEM allows.
    let (mut pem, mut lines) = (Vec::new(), Lines::default());
    let mut keep = |block: Block| {
        block
            .lines()
            .for_each(|line| pem.extend([line.bytes().trim_ascii(), b"\n"].concat()))
    };
    lines.feed(&bytes, &mut keep);
    lines.finish(keep);
    let roots: Vec<_> = CertificateDer::pem_slice_iter(&pem)
        .collect::<Result<_, _>>()
        .ok()
        .context("damaged PEM")?;
    ensure!(!roots.is_empty(), "no PEM certificate in it");
    let (_, unusable) = RootCertStore::empty().add_parsable_certificates(roots.iter().cloned());
    ensure!(unusable < roots.len(), "its certificate is damaged");
    Ok(roots)
}

#[derive(Debug)]
struct Verifier {
    /// `None` is `--insecure`.
    trusted: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((store, certificates)) = &self.trusted {
            let parsed = ParsedCertificate::try_from(own)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                store,
                chain,
                now,
                self.algorithms.all,
            ) {
                // `openssl req -x509` marks a self-signed certificate as a CA, which webpki refuses in a server
                // once it has checked the dates. As with curl, it is enough that this very one is trusted.
                Err(error) if is_ca_as_server(&error) && certificates.contains(own) => {}
                verified => verified?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(verify_tls12_signature(
            message,
            own,
            signature,
            &self.algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(verify_tls13_signature(
            message,
            own,
            signature,
            &self.algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// `--insecure` takes even a certificate too old in form for webpki to read its key.
    fn unless_insecure(
        &self,
        verified: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusted.is_some() {
            verified
        } else {
            Ok(HandshakeSignatureValid::assertion())
        }
    }
}

fn is_ca_as_server(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else {
        return false;
    };
    other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
}

/// The reason in a user's words, if `error` is one of TLS.
pub fn reason(error: &io::Error) -> Option<String> {
    let error: &Error = error.get_ref()?.downcast_ref()?;
    Some(
        if is_ca_as_server(error) || *error == CertificateError::UnknownIssuer.into() {
            "TLS: the certificate's issuer is not trusted (see --ca-cert)".into()
        } else if let Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) = error {
            // rustls would add the time, and make it a new reason every second.
            "TLS: the certificate has expired".into()
        } else if let Error::InvalidCertificate(CertificateError::NotValidYetContext { .. }) = error
        {
            "TLS: the certificate is not valid yet".into()
        } else {
            words::escape(&format!("TLS: {error}"))
        },
    )
}
