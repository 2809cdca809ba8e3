//! Files' identities, private files, locks, and opening that cannot block.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
pub use std::fs::{Metadata, metadata, symlink_metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::libc;

use crate::sys::files::{Control, FileId, Stamp};

pub const NAMES_IGNORE_CASE: bool = false;
pub const OPEN_FILES_BLOCK_REPLACING: bool = false;
/// Why `--closed` cannot work on this system, whatever the file.
pub const OBSTACLE_TO_CLOSED: Option<&str> = None;

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    file.metadata()
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            id: FileId(file.dev(), file.ino().into()),
            size: file.len(),
            modified: i128::from(file.mtime()) * 1_000_000_000 + i128::from(file.mtime_nsec()),
        }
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

/// Whether only its owner has any access to the file.
#[cfg(feature = "protocols")]
pub fn is_private(file: &Metadata) -> bool {
    file.mode() & 0o077 == 0
}

/// Where libpq looks for certificates.
#[cfg(feature = "protocols")]
pub fn libpq_folder() -> Option<PathBuf> {
    let home = std::env::var_os("HOME").filter(|home| !home.is_empty())?;
    Some(Path::new(&home).join(".postgresql"))
}

#[cfg(feature = "protocols")]
pub fn libpq_passfile() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".pgpass"))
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

/// Puts the file at `draft` in the place of the one that is open at `path`, in one step.
pub fn replace_json(_old: &File, path: &Path, draft: &Path) -> io::Result<()> {
    fs::rename(draft, path)
}

pub fn control_of(folder: &Path) -> io::Result<Control> {
    let folder = fs::metadata(folder)?;
    // SAFETY: the call takes nothing.
    Ok(if folder.uid() != unsafe { libc::geteuid() } {
        Control::AnotherUser
    } else if folder.mode() & 0o022 != 0 {
        Control::Shared
    } else {
        Control::OnlyUs
    })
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

/// Makes a new file [`cautiously`]. All that is written to it, through any duplicate, goes to its end.
pub fn create_for_appending(path: &Path) -> io::Result<File> {
    cautiously().append(true).create_new(true).open(path)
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

pub const TEMPORARY_FOLDER_VARIABLE: &str = "TMPDIR";

/// Where temporary files go.
pub fn temporary_folder() -> PathBuf {
    let folder = std::env::temp_dir();
    if folder.as_os_str().is_empty() {
        "/tmp".into()
    } else {
        folder
    }
}

/// What stands for `folder` in a lock.
pub fn open_lock_of_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Takes the exclusive lock on `file`. It fails with `WouldBlock` if another has it.
pub fn try_lock(file: &File) -> io::Result<()> {
    // SAFETY: `flock` touches no memory.
    nix::Error::result(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) })?;
    Ok(())
}

/// Closing the file may not be enough, since a child that was forked meanwhile has it open too.
pub fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: `flock` touches no memory.
    nix::Error::result(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) })?;
    Ok(())
}
