//! Where `--report` writes. A path is only touched on a thread, since its file system or its reader may hang.

use std::convert::identity;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use crate::model::words;
use crate::output;
use crate::sys::streams::{self, STDERR, STDOUT, Stream, StreamKind};
use crate::sys::{files, threads, with_min_grace};

const STDOUT_NAME: &str = "-";
/// The write gets this long even after the deadline, which the tests under `--start` often outlast.
/// A disk that stalls for a moment must not cost the report, and with it the command's status.
const LEAST_TIME: Duration = Duration::from_secs(3);

enum Sink {
    Stdout,
    /// A pipe, a terminal or one of our own streams.
    Stream(File),
    /// It is opened anew to be written, since a command may have removed or replaced it.
    File,
}

pub struct ReportDestination {
    path: PathBuf,
    sink: Sink,
    deadline: Option<Instant>,
}

impl ReportDestination {
    /// Called before the first attempt, so that a bad path stops the run, and no old report outlives it.
    pub fn open(path: &Path, deadline: Option<Instant>) -> Result<Self> {
        let owned = path.to_owned();
        let sink = if path == Path::new(STDOUT_NAME) {
            Ok(Sink::Stdout)
        } else {
            threads::within(with_min_grace(deadline), move || prepare(&owned)).and_then(identity)
        };
        Ok(Self {
            path: path.into(),
            sink: sink.map_err(|error| failure(path, &error))?,
            deadline,
        })
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self.sink, Sink::Stdout)
    }

    /// Closes what was opened, so that a holder does not keep its caller's pipe.
    pub(super) fn write(self, json: String) -> Result<()> {
        let until = self
            .deadline
            .map(|deadline| deadline.max(Instant::now() + LEAST_TIME));
        let written = match self.sink {
            Sink::Stdout => output::stdout().deliver(json.as_bytes(), until),
            Sink::Stream(stream) => {
                let write = move || Stream::of(&stream).write_all(json.as_bytes(), None);
                threads::within(until, write).and_then(identity).map(drop)
            }
            Sink::File => {
                let path = self.path.clone();
                threads::within(until, move || overwrite(&path, &json)).and_then(identity)
            }
        };
        written.map_err(|error| failure(&self.path, &error))
    }
}

fn overwrite(path: &Path, json: &str) -> io::Result<()> {
    let mut file = open(path)?;
    file.set_len(0)?;
    file.write_all(json.as_bytes())
}

fn open(path: &Path) -> io::Result<File> {
    files::without_waiting()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// Empties a file that is there, and proves that a new one can be made. Anything else stays open.
fn prepare(path: &Path) -> io::Result<Sink> {
    if let Some(shared) = streams::inherited_output(path) {
        return shared.map(Sink::Stream);
    }
    let is_new = fs::symlink_metadata(path).is_err();
    let file = open(path)?;
    let kind @ StreamKind::File { .. } = Stream::of(&file).kind() else {
        return Ok(Sink::Stream(file));
    };
    // /dev/stderr may be a log, which must be added to and not emptied.
    if let Some(shared) = [STDOUT, STDERR]
        .into_iter()
        .find(|stream| stream.kind() == kind)
    {
        return shared.duplicate().map(Sink::Stream);
    }
    file.set_len(0)?;
    if is_new {
        // Until it is written, it would only make a --glob pass, or another waiter.
        let _ = fs::remove_file(path);
    }
    Ok(Sink::File)
}

fn failure(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write the report to {}: {}",
        words::path(path),
        words::describe(error)
    )
}
