//! What is said of files, pipes, sockets and terminals on any system. The system adds [`Stream`].

use std::io::{self, ErrorKind};

use super::files::FileId;
pub use super::platform::streams::*;

/// How much is read or written at a time.
pub const CHUNK: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "not every system has every kind")]
pub enum StreamKind {
    File { id: FileId, size: u64 },
    Disk,
    Pipe,
    Socket,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Waited {
    Ready,
    Cancelled,
    TimedOut,
}

/// Turns "not now" into `None`.
pub fn unless_blocked(result: Result<usize, impl Into<io::Error>>) -> io::Result<Option<usize>> {
    match result.map_err(Into::into) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
