//! Whether some process has a file open for writing, on Linux.
//!
//! There are two ways to know. Reading `/proc` disturbs no one, but shows all processes only to
//! root. A read lease is refused exactly if there is a writer, wherever that runs, but only the
//! file's owner and root may ask for one. And in the microseconds for which we hold it, an open for
//! writing with `O_NONBLOCK` would fail. So the lease is used only where `/proc` cannot tell.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};

use super::files::without_waiting;
use super::inotify::is_local;
use crate::model::words;

/// The inode of the PID namespace that holds every process of the machine.
const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;
/// The `libc` crate lacks it for some targets. It is the same on all that we build for.
const F_SETSIG: i32 = 10;
/// The kernel sends the event of a close a moment before it stops counting the writer.
const CLOSING_TIME: Duration = Duration::from_millis(2);

/// Remembers which processes were writing, since a wait mostly finds the same ones again.
#[derive(Default)]
pub struct Writers {
    /// Their folders in `/proc`.
    known: BTreeSet<PathBuf>,
}

/// The writers at about one moment.
pub struct Survey<'a> {
    writers: &'a mut Writers,
    of_known: Written,
    of_all: Option<Written>,
    has_waited_for_close: bool,
}

/// What some processes have open for writing.
#[derive(Default)]
struct Written {
    /// Each with the folder of its process.
    files: Vec<(Metadata, PathBuf)>,
    /// Some of the processes could not be looked into.
    is_incomplete: bool,
}

impl Writers {
    pub fn survey(&mut self) -> Survey<'_> {
        let of_known = Written::by(self.known.iter().cloned());
        Survey {
            writers: self,
            of_known,
            of_all: None,
            has_waited_for_close: false,
        }
    }
}

impl Survey<'_> {
    /// Cheap, however many processes there are. False does not mean that the file is closed.
    pub fn has_known_writer(&self, file: &Metadata) -> bool {
        self.of_known.writer_of(file).is_some()
    }

    /// `file` is the regular file at `path`. The error says why there is no telling.
    pub fn is_open(&mut self, path: &Path, file: &Metadata) -> Result<bool, String> {
        if !is_local(path) {
            return Err("another machine may write to this file system".into());
        }
        if proc_shows_all_writers(path) {
            let all = self.of_all.get_or_insert_with(|| {
                // Forget the processes that no longer write to any file.
                let still_writing = self
                    .of_known
                    .files
                    .iter()
                    .map(|(_, process)| process.clone());
                self.writers.known = still_writing.collect();
                Written::by_all()
            });
            if let Some(process) = all.writer_of(file) {
                self.writers.known.insert(process.into());
                return Ok(true);
            }
            if !all.is_incomplete {
                return Ok(false);
            }
        }
        let mut is_refused = is_lease_refused(path);
        if matches!(is_refused, Ok(true))
            && !std::mem::replace(&mut self.has_waited_for_close, true)
        {
            std::thread::sleep(CLOSING_TIME);
            is_refused = is_lease_refused(path);
        }
        is_refused.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => "only its owner and root can ask".into(),
            _ => words::describe(&error),
        })
    }
}

impl Written {
    fn by_all() -> Self {
        let Ok(entries) = fs::read_dir("/proc") else {
            return Self {
                files: Vec::new(),
                is_incomplete: true,
            };
        };
        let is_process =
            |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
        Self::by(
            entries
                .flatten()
                .filter(is_process)
                .map(|entry| entry.path()),
        )
    }

    fn by(processes: impl Iterator<Item = PathBuf>) -> Self {
        let mut written = Self::default();
        for process in processes {
            let added = written
                .add_descriptors(&process)
                .and_then(|()| written.add_maps(&process));
            // The machine's init may be hidden even from root, and writes no one's data.
            let is_init = || process.ends_with("1") && is_outside_containers();
            written.is_incomplete |= added.is_err_and(|error| !is_gone(&error)) && !is_init();
        }
        written
    }

    fn add_descriptors(&mut self, process: &Path) -> io::Result<()> {
        for entry in fs::read_dir(process.join("fd"))? {
            let entry = entry?;
            // The permissions of the link tell how the file was opened.
            if entry
                .metadata()
                .is_ok_and(|link| link.mode() & libc::S_IWUSR != 0)
            {
                self.add(&entry.path(), process)?;
            }
        }
        Ok(())
    }

    /// A shared map goes on writing to a file whose descriptor has been closed.
    fn add_maps(&mut self, process: &Path) -> io::Result<()> {
        let maps = fs::read(process.join("maps"))?;
        for line in String::from_utf8_lossy(&maps).lines() {
            if let Some((range, rest)) = line.split_once(' ')
                && let [_, b'w', _, b's', ..] = rest.as_bytes()
            {
                // The names in `map_files` have no leading zeros.
                let ends: Vec<_> = range
                    .split('-')
                    .map(|end| end.trim_start_matches('0'))
                    .collect();
                self.add(&process.join("map_files").join(ends.join("-")), process)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, link: &Path, process: &Path) -> io::Result<()> {
        match fs::metadata(link) {
            Ok(file) if file.is_file() => self.files.push((file, process.into())),
            Err(error) if !is_gone(&error) => return Err(error),
            _ => {}
        }
        Ok(())
    }

    fn writer_of(&self, file: &Metadata) -> Option<&Path> {
        let id = |file: &Metadata| (file.dev(), file.ino());
        let (_, process) = self.files.iter().find(|(other, _)| id(other) == id(file))?;
        Some(process)
    }
}

/// Whether the process has ended, or has closed the descriptor, since it was listed.
fn is_gone(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH))
}

/// A container sees only its own processes, and only its overlay is closed to all others.
fn proc_shows_all_writers(path: &Path) -> bool {
    let is_on_overlay =
        || statfs(path).is_ok_and(|system| system.filesystem_type() == OVERLAYFS_SUPER_MAGIC);
    // SAFETY: the call takes nothing, and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    is_root && (is_outside_containers() || is_on_overlay())
}

fn is_outside_containers() -> bool {
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == FIRST_PID_NAMESPACE)
}

fn is_lease_refused(path: &Path) -> io::Result<bool> {
    let file = without_waiting().read(true).open(path)?;
    // SAFETY: these commands take an integer, and touch no memory.
    let control = |command, value: i32| {
        Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) })
    };
    // A writer that opens during the lease has us signalled. SIGIO would end the run; this is ignored.
    control(F_SETSIG, libc::SIGURG)?;
    match control(libc::F_SETLEASE, libc::F_RDLCK) {
        Err(Errno::EAGAIN) => return Ok(true),
        leased => leased?,
    };
    // Closing would not be enough if a child that is being forked has a copy of the descriptor.
    control(libc::F_SETLEASE, libc::F_UNLCK)?;
    Ok(false)
}
