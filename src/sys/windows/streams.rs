//! Files, pipes and consoles. Only our own end of a pipe that is made here can be read or written
//! without blocking. All else is done on a thread.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    CompareObjectHandles, ERROR_INVALID_HANDLE, GENERIC_READ, GENERIC_WRITE, HANDLE_FLAG_INHERIT,
    SetHandleInformation,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_READ_ATTRIBUTES, FILE_TYPE_DISK, FILE_TYPE_PIPE, FILE_WRITE_ATTRIBUTES, GetFileType,
    PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

use super::events::Cancellation;
use super::pipes::{self, PipeName};
use super::win32::own;
use super::{stdin_reader, terminal};
use crate::sys::files::{self, Stamp};
use crate::sys::streams::{StreamKind, Waited};
use crate::sys::threads::{lock, within};
use crate::sys::with_max_grace;

const STANDARD_NAMES: [STD_HANDLE; 3] = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE];
/// `None` for one that the caller has not given us. One that is replaced closes when its last use ends.
static STANDARD: Mutex<[Option<Arc<File>>; 3]> = Mutex::new([None, None, None]);

pub static STDIN: Stream = Stream(Handle::Standard(0));
pub static STDOUT: Stream = Stream(Handle::Standard(1));
pub static STDERR: Stream = Stream(Handle::Standard(2));

/// An open file, pipe or console, which we may share with the caller.
#[derive(Clone, Copy)]
pub struct Stream<'a>(Handle<'a>);

#[derive(Clone, Copy)]
enum Handle<'a> {
    Standard(usize),
    Opened(&'a File),
}

/// Call this first. From then on a child gets these three only if it is given them.
pub(super) fn adopt_standard_handles() {
    let mut standard = lock(&STANDARD);
    for (index, name) in STANDARD_NAMES.into_iter().enumerate() {
        // SAFETY: the call takes an integer.
        let handle = unsafe { GetStdHandle(name) };
        // After `2>&1` two of them may be the very same handle, which must be closed only once.
        let mut earlier = standard.iter().flatten();
        standard[index] = match earlier.find(|file| file.as_raw_handle() == handle) {
            Some(file) => Some(file.clone()),
            // SAFETY: nothing else in the process closes it. A handle that is not open fails the first call.
            None => unsafe {
                let is_open = SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) != 0;
                let handle = is_open.then(|| own(handle).ok()).flatten();
                handle.map(|handle| Arc::new(handle.into()))
            },
        };
    }
}

impl<'a> Stream<'a> {
    pub fn of(file: &'a File) -> Self {
        Self(Handle::Opened(file))
    }

    fn with<T>(self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match self.0 {
            Handle::Opened(file) => work(file),
            Handle::Standard(index) => {
                let file = lock(&STANDARD)[index].clone();
                let closed = || io::Error::from_raw_os_error(ERROR_INVALID_HANDLE.cast_signed());
                work(&*file.ok_or_else(closed)?)
            }
        }
    }

    /// Puts `file` in the place of one of the standard three.
    pub(super) fn replace(self, file: File) {
        if let Handle::Standard(index) = self.0 {
            // SAFETY: the handle stays open for as long as it is in that place.
            unsafe { SetStdHandle(STANDARD_NAMES[index], file.as_raw_handle()) };
            lock(&STANDARD)[index] = Some(Arc::new(file));
        }
    }

    /// Whether a read from a pipe would go ahead, or fail, at once.
    pub fn is_readable(self) -> bool {
        !matches!(self.with(pipes::unread), Ok(0))
    }

    /// Whether everyone at the other end of a pipe has closed it. One of our own must also be empty.
    pub fn is_closed_by_peer(self) -> bool {
        match self.0 {
            Handle::Opened(pipe) => pipes::unread(pipe).is_err(),
            Handle::Standard(_) if self.kind() != StreamKind::Pipe => false,
            Handle::Standard(index) => {
                let ask = move || {
                    Stream(Handle::Standard(index)).with(|pipe| Ok(pipes::is_closing(pipe)))
                };
                matches!(within(with_max_grace(None), ask), Ok(Ok(true)))
            }
        }
    }

    /// Blocks until a read from stdin or our own pipe would go ahead or fail.
    pub fn wait_readable(self, cancellation: &Cancellation, timeout: Option<Duration>) -> Waited {
        match self.0 {
            // A pipe that is never empty must not keep its reader from ending.
            _ if cancellation.sleep(Duration::ZERO) => Waited::Cancelled,
            Handle::Standard(_) => stdin_reader::wait(cancellation, timeout),
            Handle::Opened(pipe) => match pipes::read(pipe, &mut [], Some(cancellation), timeout) {
                Ok(Err(waited)) => waited,
                Ok(Ok(_)) | Err(_) => Waited::Ready,
            },
        }
    }

    /// Windows cannot tell, so it is the write that blocks.
    pub fn wait_writable(self, _: Option<&Cancellation>) -> Waited {
        Waited::Ready
    }

    pub fn is_same_as(self, other: Stream) -> bool {
        let compare = |one: &File, other: &File| {
            // SAFETY: both handles are open.
            unsafe { CompareObjectHandles(one.as_raw_handle(), other.as_raw_handle()) != 0 }
        };
        let is_same_object = self.with(|one| other.with(|other| Ok(compare(one, other))));
        let is_console = |stream: Stream| {
            stream
                .with(|file| Ok(terminal::is_console(file)))
                .unwrap_or(false)
        };
        let kind = self.kind();
        is_same_object.unwrap_or(false)
            || is_console(self) && is_console(other)
            || matches!(kind, StreamKind::File { .. }) && kind == other.kind()
    }

    /// Whether it is a console that we can draw on. Asking switches its escape sequences on.
    pub fn is_terminal(self) -> bool {
        self.with(terminal::enable_escape_sequences).is_ok()
    }

    /// Another handle on the same thing, at the same position.
    pub fn duplicate(self) -> io::Result<File> {
        self.with(File::try_clone)
    }

    /// From stdin or our own pipe. `None` if it has nothing yet.
    pub fn read(self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let Handle::Opened(pipe) = self.0 else {
            return stdin_reader::read(buffer);
        };
        match pipes::read(pipe, buffer, None, Some(Duration::ZERO)) {
            // A write of nothing arrives as a read of nothing, and is not the end.
            Ok(Ok(0) | Err(_)) => Ok(None),
            Ok(Ok(length)) => Ok(Some(length)),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Some(0)),
            Err(error) => Err(error),
        }
    }

    /// Writes all of `bytes`. A `cancellation` is given for our own pipe, and only for that.
    pub fn write_all(
        self,
        bytes: &[u8],
        cancellation: Option<&Cancellation>,
    ) -> io::Result<Waited> {
        self.with(|file| match (cancellation, str::from_utf8(bytes)) {
            (Some(_), _) => {
                let written = pipes::write(file, bytes, cancellation, None)?;
                Ok(written.err().unwrap_or(Waited::Ready))
            }
            // A console takes bytes to be in its code page, as those of a command may be. Ours are UTF-8.
            (None, Ok(text)) if !text.is_ascii() && terminal::is_console(file) => {
                terminal::write(file, text).map(|()| Waited::Ready)
            }
            (None, _) => write_patiently(file, bytes).map(|()| Waited::Ready),
        })
    }

    /// Writes as much as needs no waiting for a reader, and gives that length. It is 0 after a
    /// failure, and for all but a file.
    pub fn write_at_once(self, bytes: &[u8]) -> usize {
        match self.kind() {
            StreamKind::File { .. } => self.with(|mut file| file.write(bytes)).unwrap_or(0),
            _ => 0,
        }
    }

    /// How many bytes lie in a pipe.
    pub fn unread(self) -> io::Result<usize> {
        match self.with(pipes::unread) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
            unread => unread,
        }
    }

    pub fn kind(self) -> StreamKind {
        // SAFETY: the handle is open.
        let kind = |file: &File| match unsafe { GetFileType(file.as_raw_handle()) } {
            FILE_TYPE_DISK => {
                let Stamp { id, size, .. } = Stamp::of(&files::metadata_of(file)?);
                Ok(StreamKind::File { id, size })
            }
            FILE_TYPE_PIPE => Ok(StreamKind::Pipe),
            _ => Ok(StreamKind::Other),
        };
        self.with(kind).unwrap_or(StreamKind::Other)
    }

    /// A pipe keeps the size that it was made with.
    pub fn resize(self, _: usize) {}

    /// A command could not be shown its input without taking it, since no event tells when it has read.
    pub fn can_peek(self) -> bool {
        false
    }

    pub fn peek(self, _: &File, _: &mut [u8]) -> io::Result<Option<usize>> {
        Err(ErrorKind::Unsupported.into())
    }
}

/// A full pipe takes nothing, in the mode that some releases of Git's bash leave it in.
fn write_patiently(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    let mut most = bytes.len();
    while !bytes.is_empty() {
        match file.write(&bytes[..most.min(bytes.len())])? {
            0 => {
                // More than the pipe's size might never fit.
                most = 512;
                std::thread::sleep(pipes::NO_WAIT_PAUSE);
            }
            written => bytes = &bytes[written..],
        }
    }
    Ok(())
}

/// The reading end, which is ours and never blocks, and the writing end for a child.
pub fn pipe_from_child() -> io::Result<(File, File)> {
    let (name, ours) = PipeName::create(PIPE_ACCESS_INBOUND)?;
    // Programs ask a pipe about itself, and may change its mode, as they can an anonymous one's.
    let rights = GENERIC_WRITE | FILE_READ_ATTRIBUTES;
    Ok((ours, name.open(File::options().access_mode(rights))?))
}

/// The reading end for a child, and the writing end, which is ours and whose writes can be cancelled.
pub fn pipe_to_child() -> io::Result<(File, File)> {
    let (name, ours) = PipeName::create(PIPE_ACCESS_OUTBOUND)?;
    let rights = GENERIC_READ | FILE_WRITE_ATTRIBUTES;
    Ok((name.open(File::options().access_mode(rights))?, ours))
}

/// No path names a handle that the caller has opened.
pub fn inherited_output(_: &Path) -> Option<io::Result<File>> {
    None
}

/// Has nothing to read, and takes whatever is written.
pub fn null() -> io::Result<File> {
    File::options().read(true).write(true).open(r"\\.\NUL")
}
