//! Reads our stdin on a thread. The caller's pipe or console has no wait that could be cancelled.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::events::{Cancellation, ManualResetEvent};
use super::pipes;
use crate::sys::streams::{CHUNK, STDIN, StreamKind, Waited};
use crate::sys::threads::{self, lock};

/// A read that has been begun, and whose result has not all been taken. It outlasts an attempt.
static CURRENT: Mutex<Option<PendingRead>> = Mutex::new(None);

struct PendingRead {
    is_done: Arc<ManualResetEvent>,
    result: Receiver<io::Result<Vec<u8>>>,
    /// What is left of the result.
    rest: Vec<u8>,
}

impl PendingRead {
    fn begin(mut stdin: File) -> io::Result<Self> {
        let is_done = Arc::new(ManualResetEvent::new()?);
        let (done, (sender, result)) = (is_done.clone(), mpsc::channel());
        threads::start(move || {
            let mut buffer = vec![0; CHUNK];
            let length = read_some(&mut stdin, &mut buffer);
            let _ = sender.send(length.map(|length| buffer[..length].to_vec()));
            done.set();
        })?;
        Ok(Self {
            is_done,
            result,
            rest: Vec::new(),
        })
    }
}

/// A pipe also reads as nothing after an empty write, or in the mode that some releases of Git's bash leave it in.
fn read_some(stdin: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match stdin.read(buffer)? {
            0 if STDIN.kind() == StreamKind::Pipe && pipes::unread(stdin).is_ok() => {
                std::thread::sleep(pipes::NO_WAIT_PAUSE)
            }
            length => return Ok(length),
        }
    }
}

fn begin_unless_begun(current: &mut Option<PendingRead>) -> io::Result<&mut PendingRead> {
    match current {
        Some(read) => Ok(read),
        None => Ok(current.insert(PendingRead::begin(STDIN.duplicate()?)?)),
    }
}

/// Blocks until [`read`] would go ahead or fail.
pub(super) fn wait(cancellation: &Cancellation, timeout: Option<Duration>) -> Waited {
    let is_done = begin_unless_begun(&mut lock(&CURRENT)).map(|read| read.is_done.clone());
    is_done.map_or(Waited::Ready, |flag| flag.wait(Some(cancellation), timeout))
}

/// `None` if there is nothing yet.
pub(super) fn read(buffer: &mut [u8]) -> io::Result<Option<usize>> {
    let mut current = lock(&CURRENT);
    let read = begin_unless_begun(&mut current)?;
    if read.rest.is_empty() {
        match read.result.try_recv() {
            Ok(Ok(bytes)) => read.rest = bytes,
            Ok(Err(error)) => {
                *current = None;
                return Err(error);
            }
            Err(_) => return Ok(None),
        }
    }
    let length = buffer.len().min(read.rest.len());
    buffer[..length].copy_from_slice(read.rest.drain(..length).as_slice());
    if read.rest.is_empty() {
        *current = None;
    }
    Ok(Some(length))
}
