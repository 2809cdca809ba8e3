//! The roots that the system lists are all that it has.

use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

pub fn is_trusted_on_demand(
    _: &CertificateDer,
    _: &[CertificateDer],
    _: &ServerName,
    _: UnixTime,
) -> bool {
    false
}
