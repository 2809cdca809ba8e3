//! Reaching a server: addresses, connections, TLS, proxies, and one exchange of HTTP.

// A build with fewer features uses only some of what the checks share.
#![cfg_attr(not(feature = "protocols"), allow(dead_code))]

pub mod address;
pub mod connection;
pub mod dial;
pub mod endpoint;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "http")]
pub mod proxy;
#[cfg(feature = "protocols")]
pub mod server_url;
#[cfg(feature = "http")]
pub mod tls;
#[cfg(feature = "http")]
pub mod url;
