//! What `tests/portable` and `tests/cli` share.

mod ended;
pub mod fixture;
#[cfg(feature = "http")]
pub mod https;
mod post_mortem;
pub mod server;
#[cfg(feature = "http")]
pub mod web;
