//! What `tests/portable` and `tests/cli` share.

mod ended;
pub mod fixture;
#[cfg(feature = "http")]
pub mod https;
pub mod learn_file;
mod post_mortem;
pub mod server;
#[cfg(feature = "http")]
pub mod turns;
pub mod watchdog;
#[cfg(feature = "http")]
pub mod web;
