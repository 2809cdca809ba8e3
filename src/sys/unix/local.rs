//! Lines between processes of this machine, over Unix sockets. Nothing here blocks, and whatever
//! comes wakes the main thread.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use super::events::Subscription;
use super::sockets;

/// A peer that sends a longer line is not one of ours.
const LONGEST_LINE: u64 = 1024 * 1024;

pub struct LocalListener {
    subscription: Subscription,
    socket: UnixListener,
}

impl LocalListener {
    /// Only our own user can connect.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = by_short_path(path, |path| UnixListener::bind(path))?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            subscription: Subscription::new(&socket),
            socket,
        })
    }

    /// All who have connected since the last call.
    pub fn accept(&self) -> Vec<LocalConnection> {
        if !self.subscription.take_fired() {
            return Vec::new();
        }
        let streams = self.socket.incoming().map_while(Result::ok);
        streams.flat_map(LocalConnection::new).collect()
    }
}

pub struct LocalConnection {
    /// `None` once the peer has closed it.
    subscription: Option<Subscription>,
    socket: BufReader<UnixStream>,
    /// As much of the next line as has come.
    line: Vec<u8>,
}

impl LocalConnection {
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            subscription: Some(Subscription::new(&socket)),
            socket: BufReader::new(socket),
            line: Vec::new(),
        })
    }

    /// Anything at `path` that is no live socket refuses, and so does a link to one.
    pub fn connect(path: &Path) -> io::Result<Self> {
        if !fs::symlink_metadata(path)?.file_type().is_socket() {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        let socket = by_short_path(path, |path| Ok(sockets::connect_stream(path)?))?;
        Self::new(socket.into())
    }

    /// A peer that has gone, or has stopped reading, misses the line.
    pub fn send(&self, line: &str) {
        let _ = self
            .socket
            .get_ref()
            .write_all(format!("{line}\n").as_bytes());
    }

    /// The lines that have come since the last call. Call it after every sleep.
    pub fn receive(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self
            .subscription
            .as_ref()
            .is_some_and(Subscription::take_fired)
        {
            return lines;
        }
        loop {
            let room = LONGEST_LINE - self.line.len() as u64;
            match (&mut self.socket)
                .take(room)
                .read_until(b'\n', &mut self.line)
            {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return lines,
                Ok(_) if self.line.pop() == Some(b'\n') => {
                    lines.push(String::from_utf8_lossy(&self.line).into());
                    self.line.clear();
                }
                Ok(_) | Err(_) => {
                    self.subscription = None;
                    return lines;
                }
            }
        }
    }

    /// As of the last [`Self::receive`].
    pub fn is_closed(&self) -> bool {
        self.subscription.is_none()
    }
}

/// A socket's address holds only some 100 bytes. A longer path is reached through a link to its folder.
fn by_short_path<T>(path: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let (Some(folder), Some(name), false) =
        (path.parent(), path.file_name(), sockets::fits_unix(path))
    else {
        return open(path);
    };
    let shortcut = tempfile::Builder::new().prefix("sd").tempdir_in("/tmp")?;
    let link = shortcut.path().join("d");
    symlink(std::path::absolute(folder)?, &link)?;
    open(&link.join(name))
}
