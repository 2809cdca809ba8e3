//! Tells whether a command has written to the file that is our stdout, though it writes there
//! directly. That the file has grown does not prove it, since others may write to it too.

use std::fs;
use std::path::Path;

use super::children::our_pid;
use super::processes;
use crate::model::Pid;
use crate::sys::files::{FileId, Stamp};
use crate::sys::streams::{STDERR, STDOUT, StreamKind};

/// How things stood before the command.
pub struct StdoutWrites {
    size: u64,
    written: u64,
}

impl StdoutWrites {
    /// `None` unless stdout is a file that is ours alone, and the system counts writes.
    pub fn begin() -> Option<Self> {
        let StreamKind::File { id, size } = STDOUT.kind() else {
            return None;
        };
        if STDOUT.is_same_as(STDERR) || is_stdout_of_others(id) {
            return None;
        }
        let written = written_for_commands()?;
        Some(Self { size, written })
    }

    /// Ask once the command has been reaped. In doubt the answer is no.
    pub fn has_command_written(&self) -> bool {
        let StreamKind::File { id, size } = STDOUT.kind() else {
            return false;
        };
        let growth = size.saturating_sub(self.size);
        let written = written_for_commands().map_or(0, |now| now.saturating_sub(self.written));
        (1..=written).contains(&growth) && !is_stdout_of_others(id)
    }
}

/// The bytes that our reaped children, and the threads that pass their output on, have written anywhere.
fn written_for_commands() -> Option<u64> {
    let written = |path| {
        let counters = fs::read_to_string(path).ok()?;
        let count = counters
            .lines()
            .find_map(|line| line.strip_prefix("wchar: "));
        count?.parse::<u64>().ok()
    };
    let by_main_thread = written("/proc/thread-self/io")?;
    written("/proc/self/io")?.checked_sub(by_main_thread)
}

/// Whether a process that runs beside us, as under `xargs -P` or after `&`, has the file for its
/// stdout. Those that started us have it too, but are taken to be waiting.
fn is_stdout_of_others(file: FileId) -> bool {
    let has_it = |pid: Pid| {
        let stdout = format!("/proc/{pid}/fd/1");
        Stamp::at(Path::new(&stdout)).is_some_and(|stamp| stamp.id == file)
    };
    let mut ancestor = our_pid();
    while let Some((parent, siblings)) = processes::parent_and_siblings(ancestor) {
        if siblings.into_iter().any(has_it) {
            return true;
        }
        if !has_it(parent) {
            break;
        }
        ancestor = parent;
    }
    false
}
