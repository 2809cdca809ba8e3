//! The folder of logs and sockets. What is in it may be left from before a reboot, or have come with
//! a checkout, so no link in it is followed and nothing in it is believed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::{FOLDER_VARIABLE, path_variable};
use crate::model::words;
use crate::sys::files::{self, Control, Stamp};
use crate::values;

const DEFAULT: &str = ".smartdelay";
/// The lock is only ever held for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) const LOG: &str = ".log";
/// Not `.sock`, which other programs' sockets in a shared folder may end in.
pub(super) const SOCKET: &str = ".holder";

#[derive(Clone)]
pub struct Folder {
    pub(super) path: PathBuf,
}

impl Folder {
    /// The folder of this run, which need not be there.
    pub fn locate() -> Result<Self> {
        let path = path_variable(FOLDER_VARIABLE).unwrap_or(DEFAULT.into());
        let folder = Self { path };
        folder.verify().with_context(|| folder.cannot_use())?;
        Ok(folder)
    }

    /// The folder of this run, made if need be.
    pub fn create() -> Result<Self> {
        let folder = Self::locate()?;
        folder.prepare().with_context(|| folder.cannot_use())?;
        // Some file systems give a new folder another owner. `--stop` would then refuse it.
        folder.verify().with_context(|| folder.cannot_use())?;
        Ok(folder)
    }

    pub(super) fn cannot_use(&self) -> String {
        format!("cannot keep services in {}", words::path(&self.path))
    }

    fn is_default(&self) -> bool {
        self.path == Path::new(DEFAULT)
    }

    fn verify(&self) -> Result<()> {
        let way_out = format!("remove it, or name another folder in {FOLDER_VARIABLE}");
        ensure!(
            !(self.is_default() && self.path.is_symlink()),
            "it is a link; {way_out}"
        );
        let metadata = match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            metadata => metadata?,
        };
        ensure!(metadata.is_dir(), "it is no folder; {way_out}");
        match files::control_of(&self.path)? {
            Control::AnotherUser => bail!("it belongs to another user; {way_out}"),
            Control::Shared if !self.is_dedicated()? => {
                bail!("other users can write to it; name a folder of its own in {FOLDER_VARIABLE}")
            }
            Control::Shared => Ok(files::make_private(&self.path)?),
            Control::OnlyUs => Ok(()),
        }
    }

    /// A folder that the user has named may hold other things too. Then we do not change its mode.
    fn is_dedicated(&self) -> io::Result<bool> {
        Ok(self.is_default() || fs::read_dir(&self.path)?.next().is_none())
    }

    fn prepare(&self) -> io::Result<()> {
        files::create_private_folder(&self.path)?;
        if self.is_dedicated()? {
            files::make_private(&self.path)?;
            // It may be there already, and a full disk is no reason to start nothing.
            let ignore = files::create_for_appending(&self.path.join(".gitignore"));
            let _ = ignore.and_then(|mut file| file.write_all(b"*\n"));
        }
        Ok(())
    }

    /// The same for every path to this folder, and for no copy of it.
    pub(super) fn id(&self) -> String {
        let stamp = Stamp::at(&self.path);
        stamp.map(|stamp| stamp.id.to_string()).unwrap_or_default()
    }

    pub(super) fn file(&self, name: &str, ending: &str) -> PathBuf {
        self.path.join(format!("{name}{ending}"))
    }

    /// As messages show it: from the current folder if it is in there, since `--supervise` gives a whole path.
    pub(super) fn log_as_shown(&self, name: &str) -> String {
        let (log, here) = (self.file(name, LOG), std::env::current_dir());
        words::path(log.strip_prefix(here.unwrap_or_default()).unwrap_or(&log))
    }

    pub(super) fn no_such_service(&self, name: &str) -> String {
        format!("there is no service named {name} in {}", self.whole_path())
    }

    pub(super) fn none_is_running(&self) -> String {
        format!("no service is running in {}", self.whole_path())
    }

    /// For a user who may be in the wrong folder.
    fn whole_path(&self) -> String {
        words::path(&std::path::absolute(&self.path).unwrap_or(self.path.clone()))
    }

    /// The `given` names or, if there are none, all that have a file with this `ending`.
    pub(super) fn these_or_all(&self, given: &[String], ending: &str) -> Result<BTreeSet<String>> {
        if !given.is_empty() {
            return Ok(given.iter().cloned().collect());
        }
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
            entries => entries.with_context(|| self.cannot_use())?,
        };
        let name = |entry: fs::DirEntry| {
            let file_name = entry.file_name();
            values::service_name(file_name.to_str()?.strip_suffix(ending)?).ok()
        };
        Ok(entries.flatten().filter_map(name).collect())
    }

    /// Sockets are made and removed only while this is held, so no two runs take one name.
    pub(super) fn lock(&self) -> Result<File> {
        let folder = files::open_lock_of_folder(&self.path)?;
        match files::lock_until(&folder, Instant::now() + LOCK_TIMEOUT) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("another process keeps it locked")
            }
            locked => Ok(locked.map(|()| folder)?),
        }
    }

    /// Of whatever has the name of the socket.
    pub(super) fn socket_stamp(&self, name: &str) -> Option<Stamp> {
        let metadata = files::symlink_metadata(self.file(name, SOCKET));
        metadata.ok().as_ref().map(Stamp::of)
    }

    /// Removes the socket that was `seen`, and gives the lock. `None` if another has taken its place.
    pub(super) fn clear_socket(&self, name: &str, seen: Option<Stamp>) -> Result<Option<File>> {
        let lock = self.lock()?;
        if self.socket_stamp(name) != seen {
            return Ok(None);
        }
        self.remove(name, SOCKET)?;
        Ok(Some(lock))
    }

    /// Removes whatever has this name, if anything does.
    fn remove(&self, name: &str, ending: &str) -> Result<()> {
        let path = self.file(name, ending);
        if fs::symlink_metadata(&path).is_err() {
            return Ok(());
        }
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", words::path(&path)))
    }

    pub(super) fn create_log(&self, name: &str) -> Result<File> {
        self.remove(name, LOG)?;
        Ok(files::create_for_appending(&self.file(name, LOG))?)
    }
}

/// The folder that a run in `directory` would use, for a run elsewhere to be given.
pub fn folder_for_runs_in(directory: &Path) -> Result<PathBuf> {
    if let Some(named) = path_variable(FOLDER_VARIABLE) {
        return Ok(directory.join(named));
    }
    let path = directory.join(DEFAULT);
    // The run that is given it would take it for the user's choice, and follow a link.
    ensure!(
        !path.is_symlink(),
        "{} is a link; remove it, or name another folder in {FOLDER_VARIABLE}",
        words::path(&path)
    );
    Ok(path)
}

/// Whether a service in `folder` has this name, and has not been stopped.
pub fn is_name_in_use(folder: &Path, name: &str) -> bool {
    let path = folder.to_owned();
    Folder { path }.socket_stamp(name).is_some()
}
