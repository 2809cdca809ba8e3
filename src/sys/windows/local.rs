//! Lines between processes of this machine, over named pipes. Whatever comes wakes the main thread.
//!
//! A pipe has no place in a folder. So where Unix has a socket, a file holds the pipe's name.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX};

use super::events::{Cancellation, wake};
use super::files;
use super::pipes::{self, PipeName};
use super::win32::has_code;
use crate::sys::threads;

/// A peer that sends a longer line is not one of ours.
const LONGEST_LINE: u64 = 1024 * 1024;
/// How long a peer may take to make room for a line, or for a new client. Only a suspended one needs it all.
const PEER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct LocalListener(Receiver<File>);

impl LocalListener {
    /// Only our own user can connect. Once this is dropped, each who does is closed at once.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let (name, instance) = PipeName::create(PIPE_ACCESS_DUPLEX)?;
        let (sender, clients) = mpsc::channel();
        threads::start(move || drop(listen(name, instance, &sender)))?;
        let mut file = files::cautiously()
            .write(true)
            .create_new(true)
            .open(path)?;
        file.write_all(format!("{:016x}\n", name.0).as_bytes())?;
        Ok(Self(clients))
    }

    /// All who have connected since the last call.
    pub fn accept(&self) -> Vec<LocalConnection> {
        self.0.try_iter().flat_map(LocalConnection::new).collect()
    }
}

fn listen(name: PipeName, mut instance: File, clients: &Sender<File>) -> io::Result<()> {
    loop {
        let has_client = pipes::await_client(&instance).is_ok();
        // The name lasts only as long as some instance does.
        let used = std::mem::replace(&mut instance, name.add_instance(PIPE_ACCESS_DUPLEX)?);
        if has_client && clients.send(used).is_ok() {
            wake();
        }
    }
}

pub struct LocalConnection {
    pipe: Arc<File>,
    /// `None` once the peer has closed it.
    lines: Option<Receiver<String>>,
    /// Ends the thread that reads, which keeps the pipe open.
    reading: Cancellation,
}

impl LocalConnection {
    pub(super) fn new(pipe: File) -> io::Result<Self> {
        let (pipe, reading) = (Arc::new(pipe), Cancellation::new()?);
        let reader = PipeReader(pipe.clone(), reading.clone());
        let (sender, lines) = mpsc::channel();
        threads::start(move || {
            pass_lines_on(reader, sender);
            wake();
        })?;
        Ok(Self {
            pipe,
            lines: Some(lines),
            reading,
        })
    }

    /// A connection, and the other end of it for a child.
    pub(super) fn pair() -> io::Result<(Self, File)> {
        let (name, ours) = PipeName::create(PIPE_ACCESS_DUPLEX)?;
        let theirs = open_client(name)?;
        Ok((Self::new(ours)?, theirs))
    }

    /// Anything at `path` that names no live pipe refuses, and so does a link to one.
    pub fn connect(path: &Path) -> io::Result<Self> {
        let name = read_name(path)?.ok_or(ErrorKind::ConnectionRefused)?;
        let give_up_at = Instant::now() + PEER_TIMEOUT;
        loop {
            match open_client(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Err(ErrorKind::ConnectionRefused.into());
                }
                // The listener is between one client and the next.
                Err(error) if has_code(&error, ERROR_PIPE_BUSY) => {}
                opened => return Self::new(opened?),
            }
            if Instant::now() >= give_up_at {
                return Err(ErrorKind::WouldBlock.into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// A peer that has gone, or has stopped reading, misses the line.
    pub fn send(&self, line: &str) {
        let line = format!("{line}\n");
        let _ = pipes::write(&self.pipe, line.as_bytes(), None, Some(PEER_TIMEOUT));
    }

    /// The lines that have come since the last call. Call it after every sleep.
    pub fn receive(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(receiver) = &self.lines {
            match receiver.try_recv() {
                Ok(line) => lines.push(line),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => self.lines = None,
            }
        }
        lines
    }

    /// Blocks. `None` if the peer has closed it first.
    pub(super) fn await_line(&mut self) -> Option<String> {
        self.lines.as_ref()?.recv().ok()
    }

    /// As of the last [`Self::receive`].
    pub fn is_closed(&self) -> bool {
        self.lines.is_none()
    }
}

impl Drop for LocalConnection {
    fn drop(&mut self) {
        self.reading.cancel();
    }
}

fn read_name(path: &Path) -> io::Result<Option<PipeName>> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let file = files::cautiously().read(true).open(path)?;
    file.take(64).read_to_end(&mut bytes)?;
    let number = u64::from_str_radix(String::from_utf8_lossy(&bytes).trim_end(), 16);
    Ok(number.ok().map(PipeName))
}

fn open_client(name: PipeName) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true);
    name.open(options.custom_flags(FILE_FLAG_OVERLAPPED))
}

fn pass_lines_on(reader: PipeReader, lines: Sender<String>) {
    let mut reader = BufReader::new(reader);
    loop {
        let mut line = Vec::new();
        let read = (&mut reader)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line);
        let is_whole = read.is_ok() && line.pop() == Some(b'\n');
        if !is_whole || lines.send(String::from_utf8_lossy(&line).into()).is_err() {
            return;
        }
        wake();
    }
}

struct PipeReader(Arc<File>, Cancellation);

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(pipes::read(&self.0, buffer, Some(&self.1), None)?.unwrap_or(0))
    }
}
