//! Judges a server's certificate. webpki does the work, and where it is stricter than curl about
//! certificates that people really make, this follows curl.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use memchr::memmem;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};

use super::certificate::{is_out_of_date, without_ca_mark};
use crate::sys::certificates::is_trusted_on_demand;

/// How much a server must prove. Each level includes those before it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Verify {
    /// Any certificate will do, even one of X.509 version 1, whose key webpki cannot read.
    Nothing,
    /// It holds the key of the certificate that it shows.
    Key,
    /// The certificate comes from someone whom we trust.
    Issuer,
    /// The certificate names the host.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum RootsOrigin {
    User,
    /// It may trust more than it lists.
    System,
}

#[derive(Debug)]
pub(super) struct Verifier {
    level: Verify,
    trusted: Vec<CertificateDer<'static>>,
    origin: RootsOrigin,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(level: Verify, trusted: Vec<CertificateDer<'static>>) -> Self {
        Self {
            level,
            trusted,
            origin: RootsOrigin::User,
            algorithms: aws_lc_rs::default_provider().signature_verification_algorithms,
        }
    }

    pub(super) fn with_system_roots(level: Verify) -> Self {
        Self {
            origin: RootsOrigin::System,
            ..Self::new(level, rustls_native_certs::load_native_certs().certs)
        }
    }

    pub(super) fn verify(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        if self.level >= Verify::Issuer {
            match self.verify_issuer(own, chain, now) {
                // Trusting this very certificate is enough. Its dates have been checked by now.
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer))
                    if self.trusted.contains(own) => {}
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer))
                    if self.origin == RootsOrigin::System
                        && is_trusted_on_demand(own, chain, name, now) => {}
                verdict => verdict?,
            }
        }
        if self.level == Verify::Host {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(())
    }

    /// webpki passes over a root's own dates, which curl and libpq heed.
    fn verify_issuer(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), Error> {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(now.as_secs());
        let roots = self
            .trusted
            .iter()
            .map(|der| CertificateDer::from(&der[..]));
        let (out_of_date, current) =
            roots.partition(|root| is_out_of_date(root, time) == Some(true));
        match self.verify_chain(own, chain, current, now) {
            Err(_) if self.verify_chain(own, chain, out_of_date, now).is_ok() => {
                Err(CertificateError::Other(OtherError(Arc::new(RootOutOfDate))).into())
            }
            verdict => verdict,
        }
    }

    /// `openssl req -x509` marks every certificate as a CA, which webpki refuses in a server. So
    /// webpki is shown a copy without the mark, while signatures are checked against the original.
    fn verify_chain(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        roots: Vec<CertificateDer>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots);
        let unmarked = CertificateDer::from(without_ca_mark(own));
        let of_original = |&algorithm| VerifyOriginal {
            algorithm,
            original: own,
            unmarked: &unmarked,
        };
        let algorithms: Vec<VerifyOriginal> = self.algorithms.all.iter().map(of_original).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> =
            algorithms.iter().map(|algorithm| algorithm as _).collect();
        let parsed = ParsedCertificate::try_from(&unmarked)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, &algorithms)
    }
}

#[derive(Debug)]
pub(super) struct RootOutOfDate;

impl RootOutOfDate {
    pub(super) const REASON: &str =
        "the root certificate that it leads to has expired, or is not valid yet";
}

impl fmt::Display for RootOutOfDate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(Self::REASON)
    }
}

impl std::error::Error for RootOutOfDate {}

/// Checks a signature on a part of `unmarked` against the same part of `original`.
#[derive(Debug)]
struct VerifyOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    original: &'a [u8],
    unmarked: &'a [u8],
}

impl SignatureVerificationAlgorithm for VerifyOriginal<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let signed = match memmem::find(self.unmarked, message) {
            Some(start) => &self.original[start..start + message.len()],
            None => message,
        };
        self.algorithm.verify_signature(key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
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
        self.verify(own, chain, name, now)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.level == Verify::Nothing {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.level == Verify::Nothing {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
