//! Windows fetches most root certificates only when a chain first needs one, so its store does not list them.

use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

/// Whether the system trusts a server whose issuer is not among the roots that it lists. This may block.
pub fn is_trusted_on_demand(
    own: &CertificateDer,
    chain: &[CertificateDer],
    name: &ServerName,
    now: UnixTime,
) -> bool {
    // These stand in place of the system's roots.
    let is_set = |variable| std::env::var_os(variable).is_some();
    if is_set("SSL_CERT_FILE") || is_set("SSL_CERT_DIR") {
        return false;
    }
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    rustls_platform_verifier::Verifier::new(provider.into())
        .and_then(|system| system.verify_server_cert(own, chain, name, &[], now))
        .is_ok()
}
