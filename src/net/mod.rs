//! Reaching a server: addresses, connections, TLS and proxies.

pub mod dial;
#[cfg(feature = "http")]
pub mod proxy;
#[cfg(feature = "http")]
pub mod tls;
#[cfg(feature = "http")]
pub mod transport;
#[cfg(feature = "http")]
pub mod url;
