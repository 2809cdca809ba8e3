//! Files' identities, private files and locks.
//!
//! The standard library opens each file so that others can still write, rename and remove it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Deref;
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Foundation::{
    ERROR_BAD_NET_NAME, ERROR_BAD_NETPATH, ERROR_CANT_ACCESS_FILE, ERROR_INVALID_NAME,
    ERROR_LOCK_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_ID_INFO, FileIdInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::access::Access;
pub use super::access::control_of;
use super::win32::{check, has_code};
use crate::sys::files::{FileId, Stamp};

pub const NAMES_IGNORE_CASE: bool = true;
/// `MoveFileEx` fails if its target is open, however that is shared.
pub const OPEN_FILES_BLOCK_REPLACING: bool = true;
/// Opening a file unshared would tell, but a writer that opens it just then would fail.
pub const OBSTACLE_TO_CLOSED: Option<&str> =
    Some("Windows cannot be asked without getting in a writer's way; use --stable instead");

/// That of the standard library, which keeps to itself what tells a file from others.
#[derive(Clone)]
pub struct Metadata {
    general: fs::Metadata,
    id: FileId,
    names: u32,
}

impl Deref for Metadata {
    type Target = fs::Metadata;

    fn deref(&self) -> &fs::Metadata {
        &self.general
    }
}

pub fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    match metadata_at(path.as_ref(), 0) {
        // A Unix socket or an app's alias. It is made like a link, but leads nowhere else.
        Err(error) if has_code(&error, ERROR_CANT_ACCESS_FILE) => {
            let itself = symlink_metadata(path).ok();
            itself.filter(|file| !file.is_symlink()).ok_or(error)
        }
        followed => followed,
    }
}

pub fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    metadata_at(path.as_ref(), FILE_FLAG_OPEN_REPARSE_POINT)
}

/// An open that asks for no access conflicts with no other open.
fn metadata_at(path: &Path, flags: u32) -> io::Result<Metadata> {
    let mut options = OpenOptions::new();
    options.access_mode(0);
    options.custom_flags(flags | FILE_FLAG_BACKUP_SEMANTICS);
    metadata_of(&options.open(path)?)
}

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the call writes one such value.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) })?;
    let index = u64::from(about.nFileIndexHigh) << 32 | u64::from(about.nFileIndexLow);
    Ok(Metadata {
        general: file.metadata()?,
        id: FileId(
            about.dwVolumeSerialNumber.into(),
            wide_index(file).unwrap_or(index.into()),
        ),
        names: about.nNumberOfLinks,
    })
}

/// On ReFS, as in a Dev Drive, 64 bits do not tell files apart. FAT has no more.
fn wide_index(file: &File) -> Option<u128> {
    let mut about = FILE_ID_INFO::default();
    let (handle, size) = (file.as_raw_handle(), size_of_val(&about) as u32);
    // SAFETY: the value is of the class that is named, and of the size that is given.
    check(unsafe {
        GetFileInformationByHandleEx(handle, FileIdInfo, (&raw mut about).cast(), size)
    })
    .ok()?;
    Some(u128::from_le_bytes(about.FileId.Identifier))
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            id: file.id,
            size: file.len(),
            modified: file.last_write_time().into(),
        }
    }
}

/// Whether the error means that nothing is at the path. A server that cannot be reached says nothing of that.
pub fn is_absent(error: &io::Error) -> bool {
    // No file can have a name such as `*.js`.
    let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || has_code(error, ERROR_INVALID_NAME);
    is_missing && !has_code(error, ERROR_BAD_NETPATH) && !has_code(error, ERROR_BAD_NET_NAME)
}

/// The path that some bytes name, such as a URL's percent-decoded ones.
pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).as_ref().into()
}

/// Whether `file` has hard links, through which it can be written without an event in this folder.
pub fn has_other_names(file: &Metadata) -> bool {
    !file.is_dir() && file.names > 1
}

/// As libpq has it, which takes a user's own folders to be safe here.
#[cfg(feature = "protocols")]
pub fn is_private(_: &fs::Metadata) -> bool {
    true
}

/// Where libpq looks for certificates.
#[cfg(feature = "protocols")]
pub fn libpq_folder() -> Option<PathBuf> {
    Some(Path::new(&std::env::var_os("APPDATA")?).join("postgresql"))
}

#[cfg(feature = "protocols")]
pub fn libpq_passfile() -> Option<PathBuf> {
    Some(libpq_folder()?.join("pgpass.conf"))
}

/// No open waits for another process here.
pub fn without_waiting() -> OpenOptions {
    OpenOptions::new()
}

/// Reads at `offset`, and leaves the file's own position alone.
pub fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let position = file.stream_position()?;
    let length = file.seek_read(buffer, offset);
    file.seek(SeekFrom::Start(position))?;
    length
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    match read_at(file, buffer, offset)? == buffer.len() {
        true => Ok(()),
        false => Err(ErrorKind::UnexpectedEof.into()),
    }
}

/// Where the link or junction at `path` leads. `None` if something else is there.
pub fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    let is_link = fs::symlink_metadata(path)?.is_symlink();
    is_link.then(|| fs::read_link(path)).transpose()
}

#[cfg(test)]
pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    match target.is_dir() {
        true => std::os::windows::fs::symlink_dir(target, link),
        false => std::os::windows::fs::symlink_file(target, link),
    }
}

/// Puts the file at `draft` in the place of `old`, which is open at `path` and locked.
///
/// Only NTFS lets an open file be replaced. Elsewhere `old` is overwritten in a single write, and
/// filled up with blanks, which JSON may end in.
pub fn replace_json(mut old: &File, path: &Path, draft: &Path) -> io::Result<()> {
    if fs::rename(draft, path).is_ok() {
        return Ok(());
    }
    let mut bytes = Vec::new();
    File::open(draft)?.read_to_end(&mut bytes)?;
    bytes.resize(bytes.len().max(old.metadata()?.len() as usize), b' ');
    old.rewind()?;
    old.write_all(&bytes)?;
    fs::remove_file(draft)
}

/// Makes the folder and its parents, as far as they are missing.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(path)?;
    make_private(path)
}

/// Takes all rights from other users.
pub fn make_private(path: &Path) -> io::Result<()> {
    Access::only_us()?.apply_to(path)
}

/// Options that follow no link. A new file is as private as its folder.
pub fn cautiously() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT);
    options
}

/// Makes a new file [`cautiously`]. Duplicates of the handle share its position, so all write at the end.
/// To one that may only append, the programs of Git for Windows could not write.
pub fn create_for_appending(path: &Path) -> io::Result<File> {
    cautiously().write(true).create_new(true).open(path)
}

/// Opens or makes the file of this name that all users of the machine share.
pub fn open_machine_wide(name: &str) -> io::Result<File> {
    let folder = std::env::var_os("ProgramData").ok_or(ErrorKind::NotFound)?;
    let path = Path::new(&folder).join(name);
    let mut options = cautiously();
    options.read(true).write(true);
    let file = match options.clone().create_new(true).open(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(&path)?,
        new => {
            let file = new?;
            Access::all_users()?.apply_to(&path)?;
            file
        }
    };
    let metadata = metadata_of(&file)?;
    if !metadata.is_file() || has_other_names(&metadata) {
        return Err(io::Error::other("it is no plain file"));
    }
    Ok(file)
}

pub const TEMPORARY_FOLDER_VARIABLE: &str = "TMP";

/// Where temporary files go.
pub fn temporary_folder() -> PathBuf {
    std::env::temp_dir()
}

/// What stands for `folder` in a lock, since a folder itself cannot be locked.
pub fn open_lock_of_folder(folder: &Path) -> io::Result<File> {
    let mut options = cautiously();
    options.read(true).write(true).create(true).truncate(false);
    options.open(folder.join(".lock"))
}

/// A lock keeps others from reading what it covers. So ours covers one byte, far beyond any file's end.
fn locked_byte() -> OVERLAPPED {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    place
}

/// Takes the exclusive lock on `file`. It fails with `WouldBlock` if another has it.
pub fn try_lock(file: &File) -> io::Result<()> {
    let flags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
    // SAFETY: the file is not overlapped, so the call is done with the place when it returns.
    match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut locked_byte()) }) {
        Err(error) if has_code(&error, ERROR_LOCK_VIOLATION) => Err(ErrorKind::WouldBlock.into()),
        locked => locked,
    }
}

pub fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: as in `try_lock`.
    check(unsafe { UnlockFileEx(file.as_raw_handle(), 0, 1, 0, &mut locked_byte()) })
}
