//! What tells one file, or one state of a file, from another, and opening that cannot block.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::libc;

/// The same for every name of one file.
#[derive(Clone, Copy, Hash, PartialEq)]
pub struct FileId(pub(super) u64, pub(super) u64);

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
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            id: FileId(file.dev(), file.ino()),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

/// Whether the error means that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The path that some bytes name, such as a URL's percent-decoded ones.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// Whether `file` has hard links, through which it can be written without an event in this folder.
pub fn has_other_names(file: &Metadata) -> bool {
    !file.is_dir() && file.nlink() > 1
}

/// Whether two paths name one file, or will once it exists.
pub fn same_file(one: &Path, other: &Path) -> bool {
    match (Stamp::at(one), Stamp::at(other)) {
        (Some(one), Some(other)) => one.id == other.id,
        _ => std::path::absolute(one).ok() == std::path::absolute(other).ok(),
    }
}

/// Whether only its owner has any access to the file.
#[cfg_attr(not(feature = "protocols"), expect(dead_code))]
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & 0o077 == 0
}

/// Options with which a FIFO opens at once, rather than wait for its other end.
pub fn without_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

/// Reads at `offset`, and leaves the file's own position alone.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Where the link at `path` leads. `None` if something else is there.
pub fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::read_link(path) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
        target => target.map(Some),
    }
}

#[cfg(test)]
pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Who can change what is in a folder.
#[derive(PartialEq)]
pub enum Control {
    OnlyUs,
    /// It is ours, and others may write to it.
    Shared,
    AnotherUser,
}

pub fn control_of(folder: &Metadata) -> Control {
    // SAFETY: the call takes nothing.
    if folder.uid() != unsafe { libc::geteuid() } {
        Control::AnotherUser
    } else if folder.mode() & 0o022 != 0 {
        Control::Shared
    } else {
        Control::OnlyUs
    }
}

/// Makes the folder and its parents, as far as they are missing.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Takes all rights from other users, and leaves our own as they are.
pub fn make_private(path: &Path) -> io::Result<()> {
    match fs::metadata(path)?.mode() & 0o7777 {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => fs::set_permissions(path, Permissions::from_mode(mode & 0o700)),
    }
}

/// Options that follow no link, wait for no FIFO, and make a new file private.
pub fn cautiously() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    options.mode(0o600);
    options
}

/// Opens or makes the file of this name that all users of the machine share.
pub fn open_machine_wide(name: &str) -> io::Result<File> {
    let path = Path::new("/tmp").join(name);
    let file = match cautiously()
        .read(true)
        .write(true)
        .create_new(true)
        .open(&path)
    {
        // Linux refuses to open another user's file in /tmp with a flag that could create it.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            cautiously().read(true).write(true).open(&path)?
        }
        new => {
            let file = new?;
            file.set_permissions(Permissions::from_mode(0o666))?;
            file
        }
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() || has_other_names(&metadata) {
        return Err(io::Error::other("it is no plain file"));
    }
    Ok(file)
}

/// Where temporary files go.
pub fn temporary_folder() -> PathBuf {
    let folder = std::env::temp_dir();
    if folder.as_os_str().is_empty() {
        "/tmp".into()
    } else {
        folder
    }
}

/// Takes the exclusive lock on `file`. It fails with `WouldBlock` if another still has it at `until`.
pub fn lock(file: &File, until: Instant) -> io::Result<()> {
    loop {
        // SAFETY: `flock` touches no memory.
        let status = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
        match nix::Error::result(status) {
            Err(nix::Error::EWOULDBLOCK) if Instant::now() < until => {}
            result => return Ok(result.map(drop)?),
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Closing the file may not be enough, since a child that was forked meanwhile has it open too.
pub fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: `flock` touches no memory.
    nix::Error::result(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) })?;
    Ok(())
}
