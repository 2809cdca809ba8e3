//! TLS's errors in a user's words.

use std::io;

use rustls::{AlertDescription, CertificateError, Error};

use super::verify::RootOutOfDate;
use crate::model::{Finding, Truth, words};

/// The finding, if `error` is one of TLS.
pub fn tls_finding(error: &io::Error) -> Option<Finding> {
    error.get_ref()?.downcast_ref().map(finding)
}

pub(super) fn finding(error: &Error) -> Finding {
    let reason = match explain(error) {
        Some(reason) => reason.into(),
        None => words::excerpt(error.to_string().as_bytes()),
    };
    Finding::new(Truth::Unknown, format!("TLS: {reason}"))
}

fn explain(error: &Error) -> Option<&'static str> {
    match error {
        Error::InvalidCertificate(error) => explain_certificate(error),
        Error::AlertReceived(alert) => explain_alert(*alert),
        Error::InvalidMessage(_) => Some("the server does not speak it on this port"),
        Error::PeerIncompatible(_) => explain_alert(AlertDescription::ProtocolVersion),
        _ => None,
    }
}

fn explain_certificate(error: &CertificateError) -> Option<&'static str> {
    Some(match error {
        CertificateError::UnknownIssuer => {
            "the certificate's issuer is not trusted (see --ca-cert)"
        }
        // The second error comes if a trusted issuer has the same name, but another kind of key.
        CertificateError::BadSignature
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "the certificate is not trusted: its signature is not the issuer's, or a key is too short"
        }
        // rustls would add the time, and make it a new reason every second.
        CertificateError::ExpiredContext { .. } => "the certificate has expired",
        CertificateError::NotValidYetContext { .. } => "the certificate is not valid yet",
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "the certificate names no host in subjectAltName, and its common name does not count"
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { .. } => {
            "the certificate is signed in a way that is not supported, such as with SHA-1"
        }
        CertificateError::Other(other) if other.0.is::<RootOutOfDate>() => RootOutOfDate::REASON,
        CertificateError::Other(other) => match other.0.downcast_ref()? {
            webpki::Error::UnsupportedCertVersion => {
                "the certificate is of X.509 version 1, which cannot be verified; make it again with a subjectAltName, or use --insecure"
            }
            _ => return None,
        },
        _ => return None,
    })
}

fn explain_alert(alert: AlertDescription) -> Option<&'static str> {
    use AlertDescription::*;
    Some(match alert {
        // The alert does not say which of these it is.
        HandshakeFailure | InsufficientSecurity => {
            "the server refused the handshake: it wants --client-cert, or has only what is not supported: RSA key exchange, old ciphers such as CBC, or a rare curve"
        }
        ProtocolVersion => {
            "the server has only versions or ciphers that are too old; TLS 1.2 is the oldest supported"
        }
        CertificateRequired => "the server wants a client certificate (see --client-cert)",
        BadCertificate
        | UnknownCA
        | CertificateUnknown
        | CertificateExpired
        | CertificateRevoked
        | UnsupportedCertificate => "the server refused the client certificate",
        UnrecognisedName => "the server has no certificate for this name",
        _ => return None,
    })
}
