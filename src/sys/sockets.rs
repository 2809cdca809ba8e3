//! What the standard library's sockets lack. The system adds most of it.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub use super::platform::sockets::*;

/// A connected stream whose reads and writes can be given a time limit.
pub trait Socket: Read + Write + Send {
    fn limit_reads(&self, limit: Duration) -> io::Result<()>;
    fn limit_writes(&self, limit: Duration) -> io::Result<()>;
}

impl Socket for TcpStream {
    fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(limit))
    }

    fn limit_writes(&self, limit: Duration) -> io::Result<()> {
        self.set_write_timeout(Some(limit))
    }
}
