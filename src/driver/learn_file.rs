//! The `--learn` file. docs/reference.md gives its format, which every later release must go on reading.
//!
//! Trouble with it is only ever a warning, and a file that we cannot read whole is never written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{millis, words};
use crate::report::Console;
use crate::schedule::Readiness;
use crate::sys::files::{self, Stamp};
use crate::sys::threads::{self, Background};
use crate::sys::{earliest, with_min_grace};

const FORMAT: &str = "smartdelay-history";
const VERSION: u64 = 1;
const RUNS_KEPT: usize = 50;
/// Ours stay under 5 KiB.
const LARGEST: u64 = 64 * 1024;
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// What every version begins with.
#[derive(Deserialize)]
struct Head {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    format: String,
    version: u64,
    runs: Vec<StoredRun>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct StoredRun {
    failed_ms: f64,
    passed_ms: f64,
}

impl StoredRun {
    /// `None` if its times are impossible.
    fn readiness(&self) -> Option<Readiness> {
        let readiness = Readiness {
            failed: millis::to_duration(self.failed_ms)?,
            passed: millis::to_duration(self.passed_ms)?,
        };
        (self.failed_ms <= self.passed_ms).then_some(readiness)
    }
}

pub struct LearnFile {
    path: PathBuf,
    runs: Vec<StoredRun>,
    /// Neither the lock nor a hung file system may keep us long beyond it.
    deadline: Option<Instant>,
    adding: Option<io::Result<Background<Result<()>>>>,
}

impl LearnFile {
    /// `None`, after a warning, if the file is there and of no use.
    pub fn open(path: &Path, deadline: Option<Instant>, console: &mut Console) -> Option<Self> {
        match load(path, deadline) {
            Ok(runs) => Some(Self {
                path: path.into(),
                runs,
                deadline,
                adding: None,
            }),
            Err(error) => {
                let (path, cause) = (words::path(path), words::error(&error));
                console.warn(&format!("--learn {path}: {cause}; leaving it as it is"));
                None
            }
        }
    }

    /// Oldest first.
    pub fn past(&self) -> Vec<Readiness> {
        let recent = &self.runs[self.runs.len().saturating_sub(RUNS_KEPT)..];
        recent.iter().filter_map(StoredRun::readiness).collect()
    }

    pub fn begin_adding(&mut self, readiness: Readiness) {
        let run = StoredRun {
            failed_ms: millis::from_duration(readiness.failed),
            passed_ms: millis::from_duration(readiness.passed),
        };
        let (path, deadline) = (self.path.clone(), self.deadline);
        self.adding = Some(Background::start(move || append(&path, run, deadline)));
    }

    pub fn finish_adding(self, console: &mut Console) {
        let Some(adding) = self.adding else {
            return;
        };
        // The lock has a limit of its own, and gets to say so first.
        let until = with_min_grace(self.deadline).map(|until| until + Duration::from_millis(50));
        let waited = adding.and_then(|adding| adding.wait(until));
        let added = waited.unwrap_or_else(|error| Err(error.into()));
        if let Err(error) = added {
            console.warn(&format!(
                "--learn {}: cannot add this run: {}",
                words::path(&self.path),
                words::error(&error)
            ));
        }
    }
}

fn load(path: &Path, deadline: Option<Instant>) -> Result<Vec<StoredRun>> {
    let path = path.to_owned();
    threads::within(
        with_min_grace(deadline),
        move || match files::without_waiting().read(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            file => read(&file?),
        },
    )?
}

fn read(file: &File) -> Result<Vec<StoredRun>> {
    ensure!(file.metadata()?.is_file(), "not a regular file");
    let mut bytes = Vec::new();
    ensure!(
        file.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 <= LARGEST,
        "too large to be a history"
    );
    // An empty file is a new one: mktemp makes those, and so does a first run in order to lock it.
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
    let head: Head = serde_json::from_slice(json)
        .ok()
        .context("damaged, or not a smartdelay history")?;
    match (head.format.as_deref(), head.version) {
        (Some(FORMAT), Some(VERSION)) => {}
        (Some(FORMAT), Some(version)) if version > VERSION => {
            bail!("version {version} needs a newer smartdelay")
        }
        _ => bail!("not a smartdelay history"),
    }
    let runs = serde_json::from_slice::<Stored>(json)
        .context("damaged")?
        .runs;
    ensure!(
        runs.iter().all(|run| run.readiness().is_some()),
        "damaged: it holds an impossible time"
    );
    Ok(runs)
}

/// Reads the file again, under its lock, so that no parallel run's entry is lost.
fn append(path: &Path, run: StoredRun, deadline: Option<Instant>) -> Result<()> {
    let locked = lock(path, deadline)?;
    let mut runs = read(&locked)?;
    runs.push(run);
    runs.drain(..runs.len().saturating_sub(RUNS_KEPT));
    let json = serde_json::to_string_pretty(&Stored {
        format: FORMAT.into(),
        version: VERSION,
        runs,
    })? + "\n";

    // A link stays a link. The draft's name is fixed, so that kills cannot make drafts pile up.
    let path = fs::canonicalize(path)?;
    let draft = path.with_file_name(format!(
        ".{}.smartdelay-draft",
        path.file_name().unwrap_or_default().display()
    ));
    let _ = fs::remove_file(&draft);
    let replaced = File::create_new(&draft).and_then(|mut file| {
        file.set_permissions(locked.metadata()?.permissions())?;
        file.write_all(json.as_bytes())?;
        file.sync_data()?;
        files::replace_json(&locked, &path, &draft)
    });
    Ok(replaced.inspect_err(|_| drop(fs::remove_file(&draft)))?)
}

fn lock(path: &Path, deadline: Option<Instant>) -> Result<File> {
    let give_up_at = Instant::now() + LOCK_TIMEOUT;
    let until = earliest([Some(give_up_at), with_min_grace(deadline)]).unwrap_or(give_up_at);
    while Instant::now() < until {
        let file = files::without_waiting()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        match files::lock_until(&file, until) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("another process keeps it locked")
            }
            locked => locked?,
        }
        // If it is another file by now, the run before us has replaced the one that we locked.
        let locked = Stamp::of(&files::metadata_of(&file)?);
        if Stamp::at(path).is_some_and(|now| now.id == locked.id) {
            return Ok(file);
        }
    }
    bail!("other runs keep replacing it")
}
