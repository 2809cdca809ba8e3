//! What tells one file, or one state of a file, from another, and locks. The system adds the rest.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

pub use super::platform::files::*;

/// The same for every name of one file.
#[derive(Clone, Copy, Hash, PartialEq)]
pub struct FileId(pub(super) u64, pub(super) u128);

impl fmt::Display for FileId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.0, self.1)
    }
}

/// One state of a file. Its time is never compared with the clock, which a server may not share.
#[derive(Clone, Copy, Hash, PartialEq)]
pub struct Stamp {
    pub id: FileId,
    pub size: u64,
    /// In the system's own unit.
    pub(super) modified: i128,
}

impl Stamp {
    pub fn at(path: &Path) -> Option<Self> {
        metadata(path).ok().as_ref().map(Self::of)
    }
}

/// Whether two paths name one file, or will once it exists.
pub fn same_file(one: &Path, other: &Path) -> bool {
    let absolute = |path| {
        std::path::absolute(path)
            .unwrap_or_default()
            .into_os_string()
    };
    match (Stamp::at(one), Stamp::at(other)) {
        (Some(one), Some(other)) => one.id == other.id,
        _ if NAMES_IGNORE_CASE => absolute(one).eq_ignore_ascii_case(absolute(other)),
        _ => std::path::absolute(one).ok() == std::path::absolute(other).ok(),
    }
}

/// Who can change what is in a folder.
#[derive(PartialEq)]
pub enum Control {
    OnlyUs,
    /// It is ours, and others may write to it.
    Shared,
    AnotherUser,
}

/// Takes the exclusive lock on `file`. It fails with `WouldBlock` if another still has it at `until`.
pub fn lock_until(file: &File, until: Instant) -> io::Result<()> {
    loop {
        match try_lock(file) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && Instant::now() < until => {}
            result => return result,
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
