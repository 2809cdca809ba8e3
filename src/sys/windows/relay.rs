//! A [second process](super::second_process) that goes on copying after we have gone: from a pipe that a daemon still
//! holds, so that its writes do not fail later, or to a reader that has paused.
//!
//! Its stdin is the pipe and its stdout the destination. What comes first is in a file that stands
//! in the place of its stderr.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::inherited::leave;
use super::pipes;
use super::second_process::SecondProcess;
use crate::sys::streams::{self, CHUNK, STDERR, STDIN, STDOUT, Stream, StreamKind};

pub(super) const TITLE: &str = "smartdelay: output";

/// Writes `bytes` to `to`, or to nowhere, and then all that comes through `pipe`.
pub fn relay(bytes: &[u8], pipe: Option<&File>, to: Option<Stream>) -> io::Result<()> {
    let mut first = tempfile::tempfile()?;
    first.write_all(bytes)?;
    first.rewind()?;
    let pipe = pipe.map_or_else(streams::null, File::try_clone)?;
    let to = to.map_or_else(streams::null, Stream::duplicate)?;
    let second = SecondProcess {
        title: TITLE,
        streams: [pipe, to, first],
        // A folder that is some process's current one cannot be removed.
        folder: Some(&std::env::temp_dir()),
        // Ctrl-C does not reach a new group. The relay has to last as long as the daemon does.
        flags: CREATE_NEW_PROCESS_GROUP,
    };
    second.start().map(drop)
}

/// All that a relay does. It reads on when its destination has gone.
pub(super) fn serve() -> ! {
    let mut first = Vec::new();
    let _ = STDERR
        .duplicate()
        .and_then(|mut file| file.read_to_end(&mut first));
    let _ = STDOUT.write_all(&first, None);
    if let (StreamKind::Pipe, Ok(pipe)) = (STDIN.kind(), STDIN.duplicate()) {
        let mut buffer = vec![0; CHUNK];
        while let Ok(Ok(length)) = pipes::read(&pipe, &mut buffer, None, None) {
            let _ = STDOUT.write_all(&buffer[..length], None);
        }
    }
    leave(0)
}
