//! TLS for any protocol: whom to trust, who we are, and the handshake.

pub mod certificate;
mod p521;
mod pem;
mod reason;
mod verify;
#[cfg(test)]
mod verify_tests;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result};
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

pub use self::pem::PemFile;
pub use self::reason::tls_finding;
use self::verify::Verifier;
pub use self::verify::Verify;
use super::connection::{self, Connection, ReadWrite, Transport};
use crate::model::{Finding, Truth, words};

#[derive(Clone, Default)]
pub struct TlsFiles {
    /// `None` means the system's roots.
    pub roots: Option<PemFile>,
    pub certificate: Option<PemFile>,
    /// `None` if it is in the certificate's file.
    pub key: Option<PemFile>,
}

impl TlsFiles {
    fn are_all_read(&self) -> bool {
        let files = [&self.roots, &self.certificate, &self.key];
        files.into_iter().flatten().all(PemFile::is_read)
    }

    /// Refuses now what every handshake would refuse.
    pub fn validate(&self) -> Result<()> {
        if let Some(roots) = self.roots.as_ref().filter(|file| file.is_read()) {
            roots.roots(None)?;
        }
        if [&self.certificate, &self.key]
            .into_iter()
            .flatten()
            .all(PemFile::is_read)
        {
            self.identity(None)?;
        }
        Ok(())
    }

    fn identity(&self, until: Option<Instant>) -> Result<Option<CertifiedKey>> {
        let Some(certificate) = &self.certificate else {
            return Ok(None);
        };
        let chain = certificate.certificates(until)?;
        let key_file = self.key.as_ref().unwrap_or(certificate);
        let key = aws_lc_rs::sign::any_supported_type(&key_file.key(until)?)
            .ok()
            .with_context(|| {
                format!("{key_file}: the key is damaged, or of a kind that is not supported")
            })?;
        let identity = CertifiedKey::new(chain, key);
        // Any other error is a certificate that we cannot read, which the server may yet accept.
        if let Err(rustls::Error::InconsistentKeys(_)) = identity.keys_match() {
            anyhow::bail!("{key_file}: the key does not belong to the certificate");
        }
        Ok(Some(identity))
    }
}

pub struct Tls {
    files: TlsFiles,
    verify: Verify,
    /// The protocol to ask for, if the server must be told.
    alpn: Option<&'static str>,
    /// Made on first use, since reading the system's roots takes milliseconds.
    prepared: OnceLock<Prepared>,
}

#[derive(Clone)]
struct Prepared {
    config: Arc<ClientConfig>,
    verifier: Arc<Verifier>,
}

impl Tls {
    pub fn new(files: TlsFiles, verify: Verify, alpn: Option<&'static str>) -> Self {
        Self {
            files,
            verify,
            alpn,
            prepared: OnceLock::new(),
        }
    }

    /// Makes the handshake with `host`.
    pub fn secure(
        &self,
        plain: Connection,
        host: &str,
        until: Option<Instant>,
    ) -> Result<Connection, Finding> {
        handshake(self.prepare(until)?.config, plain, host)
    }

    /// Finishes the handshake whatever the certificate, and gives the verdict on that beside the
    /// connection. It is for a server that holds a broken handshake against its client. Nothing
    /// secret may be sent unless the verdict is `Ok`.
    pub fn secure_then_verify(
        &self,
        plain: Connection,
        host: &str,
        until: Option<Instant>,
    ) -> Result<(Connection, Result<(), Finding>), Finding> {
        let prepared = self.prepare(until)?;
        let mut config = ClientConfig::clone(&prepared.config);
        let lenient = Verifier::new(self.verify.min(Verify::Key), Vec::new());
        config
            .dangerous()
            .set_certificate_verifier(Arc::new(lenient));
        let secured = handshake(Arc::new(config), plain, host)?;
        let chain: Vec<CertificateDer> = match &secured.transport {
            Transport::Tls(chain) => chain.iter().map(|der| der.clone().into()).collect(),
            Transport::Tcp | Transport::Unix => Vec::new(),
        };
        let verdict = match chain.split_first() {
            Some((own, rest)) => {
                prepared
                    .verifier
                    .verify(own, rest, &server_name(host)?, UnixTime::now())
            }
            None => Err(rustls::Error::NoCertificatesPresented),
        };
        Ok((secured, verdict.map_err(|error| reason::finding(&error))))
    }

    /// Fails if a file that was to appear during the wait is still missing, or is damaged.
    pub fn ensure_prepared(&self, until: Option<Instant>) -> Result<(), Finding> {
        self.prepare(until).map(drop)
    }

    fn prepare(&self, until: Option<Instant>) -> Result<Prepared, Finding> {
        if let Some(prepared) = self.prepared.get() {
            return Ok(prepared.clone());
        }
        let prepared = self
            .configure(until)
            .map_err(|error| Finding::new(Truth::Unknown, words::error(&error)))?;
        // A file that appears during the wait may be written again, so each try reads it anew.
        if self.files.are_all_read() {
            let _ = self.prepared.set(prepared.clone());
        }
        Ok(prepared)
    }

    fn configure(&self, until: Option<Instant>) -> Result<Prepared> {
        let verifier = Arc::new(match &self.files.roots {
            _ if self.verify < Verify::Issuer => Verifier::new(self.verify, Vec::new()),
            Some(file) => Verifier::new(self.verify, file.roots(until)?),
            None => Verifier::with_system_roots(self.verify),
        });
        let mut provider = aws_lc_rs::default_provider();
        provider.kx_groups.push(&p521::P521);
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let mut config = match self.files.identity(until)? {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols.extend(self.alpn.map(Vec::from));
        // A resumed session would show no certificate, and so hide one that has changed.
        config.resumption = Resumption::disabled();
        Ok(Prepared {
            config: Arc::new(config),
            verifier,
        })
    }
}

fn server_name(host: &str) -> Result<ServerName<'static>, Finding> {
    // An IPv6 zone means something to this machine alone.
    let name = host.split('%').next().unwrap_or(host);
    ServerName::try_from(name.to_owned()).map_err(|_| {
        Finding::new(
            Truth::Unknown,
            "TLS: no certificate can have this host's name",
        )
    })
}

fn handshake(
    config: Arc<ClientConfig>,
    mut plain: Connection,
    host: &str,
) -> Result<Connection, Finding> {
    let mut session = ClientConnection::new(config, server_name(host)?)
        .map_err(|error| reason::finding(&error))?;
    while session.is_handshaking() {
        session
            .complete_io(&mut plain)
            .map_err(|error| connection::io_finding(&error))?;
    }
    let chain = session.peer_certificates().unwrap_or_default();
    let transport = Transport::Tls(chain.iter().map(|der| der.to_vec()).collect());
    Ok(Connection::new(
        TlsStream(StreamOwned::new(session, plain)),
        transport,
    ))
}

struct TlsStream(StreamOwned<ClientConnection, Connection>);

impl ReadWrite for TlsStream {
    fn shorten_deadline(&mut self, until: Instant) {
        self.0.sock.shorten_deadline(until);
    }
}

impl Read for TlsStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            // Many servers close without a close_notify. Each protocol tells if its reply was whole.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(0),
            read => read,
        }
    }
}

impl Write for TlsStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Sends a close_notify, or the server would log a broken connection.
impl Drop for TlsStream {
    fn drop(&mut self) {
        self.0.conn.send_close_notify();
        let _ = self.0.conn.write_tls(&mut self.0.sock);
    }
}
