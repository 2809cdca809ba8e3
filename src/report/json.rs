//! `--report`. Scripts read these fields, so they may be added to but never changed.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Serialize, Serializer};

use super::Summary;
use super::record::{Attempt, Load};
use crate::check::set::Standing;
use crate::config::Config;
use crate::context::{Context, Delivery};
use crate::model::Mode;
use crate::model::Outcome;
use crate::model::words;
use crate::model::words::describe;
use crate::sys::io::{Kind, STDERR, STDOUT, kind};

pub(super) const VERSION: u32 = 1;

/// A duration that is written in milliseconds, to the microsecond.
#[derive(Clone, Copy)]
pub struct Millis(pub Duration);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_micros() as f64 / 1000.0)
    }
}

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    mode: Mode,
    outcome: &'static str,
    exit_code: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    schedule: &'static str,
    seed: u64,
    attempts: u64,
    elapsed_ms: Millis,
    running_ms: Millis,
    waiting_ms: Millis,
    #[serde(flatten)]
    load: Option<Load>,
    checks: &'a [&'a Standing],
    history: &'a VecDeque<Attempt>,
}

pub(super) fn render(summary: &Summary, config: &Config) -> Result<String> {
    let Summary {
        outcome,
        record,
        checks,
        elapsed,
        ..
    } = summary;
    let report = Report {
        version: VERSION,
        mode: config.policy.mode,
        outcome: outcome.name(),
        exit_code: outcome.status(),
        error: if let Outcome::Error(error) = outcome {
            Some(error.clone())
        } else {
            None
        },
        schedule: config.schedule.curve.name(),
        seed: config.schedule.seed,
        attempts: record.attempts,
        elapsed_ms: Millis(*elapsed),
        running_ms: Millis(record.running),
        waiting_ms: Millis(record.waiting),
        load: record.load,
        checks,
        history: &record.history,
    };
    Ok(serde_json::to_string(&report)? + "\n")
}

/// Where the JSON goes.
pub struct Destination {
    path: PathBuf,
    file: File,
}

impl Destination {
    /// Called before the first attempt, so that a bad path stops the run, and no old report outlives it.
    pub fn open(path: &Path) -> Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let destination = Self {
            path: path.into(),
            file: open(path).map_err(|error| failure(path, &error))?,
        };
        if is_new && !destination.is_stdout() {
            // Until it is written, it would only make a --glob pass, or another waiter.
            let _ = fs::remove_file(path);
        }
        Ok(destination)
    }

    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    pub(super) fn write(&self, json: &str, context: &mut Context) -> Result<()> {
        // A command may have removed or replaced the file since.
        let reopened = matches!(kind(&self.file), Kind::File { .. })
            .then(|| open(&self.path))
            .transpose();
        let written = reopened.and_then(|reopened| {
            Delivery::new(
                reopened.as_ref().unwrap_or(&self.file).as_fd(),
                context.deadline,
            )
            .send(json.as_bytes(), context)
        });
        written.map_err(|error| failure(&self.path, &error))
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path == Path::new("-") {
        return STDOUT.try_clone_to_owned().map(File::from);
    }
    // Opening a FIFO would wait for its reader.
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .custom_flags(nix::libc::O_NONBLOCK)
        .open(path)?;
    let opened = kind(&file);
    if let Kind::File { .. } = opened {
        // /dev/stderr may be a log, which must be added to and not emptied.
        if let Some(shared) = [STDOUT, STDERR]
            .into_iter()
            .find(|&stream| kind(stream) == opened)
        {
            return shared.try_clone_to_owned().map(File::from);
        }
        file.set_len(0)?;
    }
    Ok(file)
}

fn failure(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write the report to {}: {}",
        words::path(path),
        describe(error)
    )
}
