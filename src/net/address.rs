//! Where a server listens: a TCP port or a Unix socket.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::dial::Dialler;
use super::endpoint::Endpoint;
use crate::model::{Again, CONNECTION_REFUSED, Finding, Truth, words};
use crate::sys::files::is_absent;
use crate::sys::sockets;

pub enum Address {
    Tcp(Dialler),
    Unix(PathBuf),
}

impl Address {
    pub fn tcp(endpoint: Endpoint) -> Self {
        Self::Tcp(Dialler::new(endpoint))
    }

    pub fn unix(path: PathBuf) -> Result<Self> {
        ensure!(
            sockets::fits_unix(&path),
            "the path is too long for a socket"
        );
        Ok(Self::Unix(path))
    }

    /// `None` for a Unix socket.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Tcp(dialler) => Some(&dialler.endpoint),
            Self::Unix(_) => None,
        }
    }

    /// As [`Dialler::connect_at_once`]. A Unix socket gets none, since its file system may block.
    pub fn connect_at_once(&mut self) -> Option<Finding> {
        match self {
            Self::Tcp(dialler) => dialler.connect_at_once(),
            Self::Unix(_) => None,
        }
    }

    pub fn connect(&mut self, until: Option<Instant>) -> Result<Connection, Finding> {
        match self {
            Self::Tcp(dialler) => Ok(Connection::tcp(dialler.connect(until)?, until)),
            Self::Unix(path) => match sockets::connect_unix(path) {
                Ok(socket) => Ok(Connection::unix(socket, until)),
                Err(error) => Err(unix_failure(&error)),
            },
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(dialler) => dialler.endpoint.fmt(out),
            Self::Unix(path) => out.write_str(&words::path(path)),
        }
    }
}

/// Why a Unix socket did not accept.
pub fn unix_failure(error: &io::Error) -> Finding {
    let no_listener = |reason| Finding::new(Truth::Fails, reason).again(Again::FastPoll);
    let finding = match error.kind() {
        ErrorKind::ConnectionRefused => no_listener(CONNECTION_REFUSED),
        ErrorKind::WouldBlock => Finding::new(Truth::Unknown, "its queue is full"),
        _ if is_absent(error) => no_listener("not found"),
        _ => Finding::unknown(error),
    };
    finding.unreached()
}
