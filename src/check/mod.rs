//! The kinds of check: a file for each, with its options, their parsing, and its probe.
//!
//! To add a kind, write its file and name it in `kind.rs`. The command is apart from the others,
//! since it runs as a process and not on a thread.

mod closed;
pub mod command;
mod exited;
mod file;
#[cfg(feature = "protocols")]
pub mod fuzzing;
mod glob;
mod gone;
mod group;
mod http;
mod kind;
mod log;
mod probe;
#[cfg(feature = "protocols")]
mod protocol;
mod query;
mod says;
mod target;
mod tcp;
mod tls;
mod unix;
mod watch;

pub use group::{AwaitedFiles, GroupPlace, Settings};
pub use kind::{CheckOptions, Kind};
pub use probe::{Description, NextChange, Probe};
pub use watch::{Watch, WatchFor};
