//! Where `--report` writes. A file is only touched on a thread, since its file system may hang.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow};

use crate::model::words;
use crate::output::{self, Writer};
use crate::sys::streams::{self, STDERR, STDOUT, Stream, StreamKind};
use crate::sys::{files, threads, with_min_grace};

const STDOUT_NAME: &str = "-";

pub struct ReportDestination {
    path: PathBuf,
    /// A pipe, a terminal or one of our own streams. `None` is a file, which is opened anew to be
    /// written, since a command may have removed or replaced it.
    stream: Option<Writer>,
    deadline: Option<Instant>,
}

impl ReportDestination {
    /// Called before the first attempt, so that a bad path stops the run, and no old report outlives it.
    pub fn open(path: &Path, deadline: Option<Instant>) -> Result<Self> {
        let owned = path.to_owned();
        let stream = if path == Path::new(STDOUT_NAME) {
            Ok(Some(output::stdout().clone()))
        } else {
            threads::within(with_min_grace(deadline), move || prepare(&owned))
                .and_then(|opened| Ok(opened?.map(Writer::of_data)))
        };
        Ok(Self {
            path: path.into(),
            stream: stream.map_err(|error| failure(path, &error))?,
            deadline,
        })
    }

    pub fn is_stdout(&self) -> bool {
        self.path == Path::new(STDOUT_NAME)
    }

    pub(super) fn write(&self, json: String) -> Result<()> {
        let written = match &self.stream {
            Some(stream) => stream.deliver(json.as_bytes(), self.deadline),
            None => {
                let path = self.path.clone();
                let write = move || {
                    let mut file = open(&path)?;
                    file.set_len(0)?;
                    file.write_all(json.as_bytes())
                };
                threads::within(with_min_grace(self.deadline), write).and_then(|written| written)
            }
        };
        written.map_err(|error| failure(&self.path, &error))
    }
}

fn open(path: &Path) -> io::Result<File> {
    files::without_waiting()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// Empties a file that is there, and proves that a new one can be made. Returns anything else open.
fn prepare(path: &Path) -> io::Result<Option<File>> {
    if let Some(shared) = streams::inherited_output(path) {
        return shared.map(Some);
    }
    let is_new = fs::symlink_metadata(path).is_err();
    let file = open(path)?;
    let kind @ StreamKind::File { .. } = Stream::of(&file).kind() else {
        return Ok(Some(file));
    };
    // /dev/stderr may be a log, which must be added to and not emptied.
    if let Some(shared) = [STDOUT, STDERR]
        .into_iter()
        .find(|stream| stream.kind() == kind)
    {
        return shared.duplicate().map(Some);
    }
    file.set_len(0)?;
    if is_new {
        // Until it is written, it would only make a --glob pass, or another waiter.
        let _ = fs::remove_file(path);
    }
    Ok(None)
}

fn failure(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write the report to {}: {}",
        words::path(path),
        words::describe(error)
    )
}
