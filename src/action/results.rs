//! What a step leaves for the runner: its outputs, its table, and its lines in the job's journal.
//! Nothing that fails in here changes the step's status.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::runner_path;
use crate::detached;
use crate::model::{FAILED, OWN_ERROR, words};
use crate::output;
use crate::report::{self, journal};
use crate::sys;

/// Where the step's two runs record themselves. One that never began leaves no file.
pub(super) struct Journals {
    pub wait: PathBuf,
    pub script: PathBuf,
    both: PathBuf,
}

impl Journals {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self {
            wait: folder.join("wait.jsonl"),
            script: folder.join("script.jsonl"),
            both: folder.join("both.jsonl"),
        }
    }

    /// Adds them to the job's journal, if it has one, and as a table to its summary.
    pub(super) fn publish(&self, wants_summary: bool) {
        let files = [&self.wait, &self.script].into_iter();
        let lines: String = files.flat_map(fs::read_to_string).collect();
        if lines.is_empty() {
            return;
        }
        if wants_summary {
            warn_of(self.add_table(&lines));
        }
        if let Some(path) = detached::path_variable("SMARTDELAY_JOURNAL") {
            let added = journal::append(&path, lines, None);
            warn_of(added.with_context(|| cannot_add_to(&path)));
        }
    }

    fn add_table(&self, lines: &str) -> Result<()> {
        fs::write(&self.both, lines).with_context(|| cannot_add_to(&self.both))?;
        let table = journal::summarize(&self.both)?.table;
        // Blank lines part the table from whatever else is in the summary.
        add_to_runner_file("GITHUB_STEP_SUMMARY", &format!("\n{table}\n"))
    }
}

/// What the outputs need of a journal's line.
#[derive(Deserialize)]
struct RecordedRun {
    outcome: String,
    attempts: u64,
}

impl RecordedRun {
    fn read(journal: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(journal).ok()?).ok()
    }
}

pub(super) struct ActionResult {
    outcome: String,
    /// The script's, if it ran.
    attempts: Option<u64>,
    pub status: u32,
}

impl ActionResult {
    pub(super) fn refused() -> Self {
        Self::new(OWN_ERROR, None, None)
    }

    pub(super) fn of_stop(status: u32) -> Self {
        let has_found_a_crash = status == FAILED && sys::interrupt().is_none();
        Self::new(status, has_found_a_crash.then_some("stopped"), None)
    }

    pub(super) fn of_work(status: u32, journals: &Journals) -> Self {
        let wait = RecordedRun::read(&journals.wait);
        let script = RecordedRun::read(&journals.script);
        let deciding = match &wait {
            // A service has crashed, and the script was only interrupted for that.
            Some(wait) if wait.outcome == "stopped" => Some(wait),
            _ => script.as_ref().or(wait.as_ref()),
        };
        let outcome = deciding.map(|run| &*run.outcome);
        Self::new(status, outcome, script.as_ref().map(|run| run.attempts))
    }

    fn new(status: u32, recorded_outcome: Option<&str>, attempts: Option<u64>) -> Self {
        let outcome = match recorded_outcome {
            Some(failure) if failure != "success" => failure,
            _ if status == 0 => "success",
            _ if sys::interrupt().is_some() => "interrupted",
            _ => "error",
        };
        Self {
            outcome: outcome.into(),
            attempts,
            status,
        }
    }

    pub(super) fn write_outputs(&self) {
        let attempts = self.attempts.map(|attempts| attempts.to_string());
        let outputs = format!(
            "outcome={}\nattempts={}\nexit-code={}\n",
            self.outcome,
            attempts.unwrap_or_default(),
            self.status
        );
        warn_of(add_to_runner_file("GITHUB_OUTPUT", &outputs));
    }
}

fn add_to_runner_file(variable: &str, text: &str) -> Result<()> {
    let path = runner_path(variable)?;
    let file = File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| cannot_add_to(&path))
}

fn cannot_add_to(path: &Path) -> String {
    format!("cannot add to {}", words::path(path))
}

fn warn_of(result: Result<()>) {
    if let Err(error) = result {
        let (prefix, cause) = (report::prefix(None), words::error(&error));
        let line = format!("{prefix} warning: {cause}\n");
        let _ = output::stderr().deliver(line.as_bytes(), None);
    }
}
