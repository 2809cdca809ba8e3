//! `--summarize`: adds a journal's lines up by name, in memory that grows only with the names.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::table::{self, Row};
use crate::model::{millis, words};
use crate::report::json::VERSION;
use crate::sys::streams::CHUNK;
use crate::text::Decoder;

/// A longer line cannot be one of ours, and is not kept in memory.
const LONGEST_LINE: usize = 16 * 1024 * 1024;
/// This many lines that cannot be read are named. The rest are counted.
const MOST_NAMED: u64 = 5;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// What a summary needs of a line.
#[derive(Deserialize)]
struct JournalLine {
    version: u32,
    name: Option<String>,
    mode: Option<String>,
    exit_code: u32,
    attempts: u64,
    elapsed_ms: f64,
    waiting_ms: f64,
    stop_ms: Option<f64>,
    command: Option<RecordedCommand>,
    #[serde(default)]
    checks: Vec<RecordedCheck>,
}

#[derive(Deserialize)]
struct RecordedCommand {
    elapsed_ms: f64,
}

#[derive(Deserialize)]
struct RecordedCheck {
    target: String,
}

pub struct Summarized {
    pub table: String,
    pub warnings: Vec<String>,
}

/// `-` is stdin.
pub fn summarize(path: &Path) -> Result<Summarized> {
    let mut totals = Totals::default();
    let read = if path == Path::new("-") {
        totals.read(io::stdin().lock())
    } else {
        File::open(path).and_then(|file| totals.read(file))
    };
    read.with_context(|| format!("cannot read the journal {}", words::path(path)))?;
    let mut warnings = totals.warnings;
    if let more @ 1.. = totals.skipped.saturating_sub(MOST_NAMED) {
        warnings.push(format!("{} more skipped", words::count(more, "line")));
    }
    let in_file = |warning| format!("{}: {warning}", words::path(path));
    Ok(Summarized {
        table: table::render(totals.rows.into_iter().collect()),
        warnings: warnings.into_iter().map(in_file).collect(),
    })
}

#[derive(Default)]
struct Totals {
    rows: HashMap<String, Row>,
    lines: u64,
    skipped: u64,
    warnings: Vec<String>,
}

impl Totals {
    fn read(&mut self, mut source: impl Read) -> io::Result<()> {
        let mut decoder = Decoder::default();
        let mut buffer = vec![0; CHUNK];
        let mut line = Vec::new();
        while let length @ 1.. = source.read(&mut buffer)? {
            decoder.decode(&buffer[..length], |text| {
                for piece in text.split_inclusive(|&byte| byte == b'\n') {
                    line.extend(&piece[..piece.len().min(LONGEST_LINE - line.len())]);
                    if piece.ends_with(b"\n") {
                        self.add_line(&line);
                        line.clear();
                    }
                }
            });
        }
        self.add_line(&line);
        Ok(())
    }

    fn add_line(&mut self, line: &[u8]) {
        self.lines += 1;
        // JSON on one line has no carriage return, so one can only be the end of a line.
        for line in line.split(|&byte| byte == b'\r') {
            // Files that have been joined may each have begun with a byte-order mark.
            let line = line
                .strip_prefix("\u{FEFF}".as_bytes())
                .unwrap_or(line)
                .trim_ascii();
            if !line.is_empty()
                && let Err(cause) = self.add_run(line)
            {
                self.skipped += 1;
                if self.skipped <= MOST_NAMED {
                    self.warnings
                        .push(format!("line {} skipped: {cause}", self.lines));
                }
            }
        }
    }

    fn add_run(&mut self, json: &[u8]) -> Result<(), String> {
        // An editor may have saved a name in another encoding. The figures are still good.
        let json = String::from_utf8_lossy(json);
        let line = serde_json::from_str::<JournalLine>(&json)
            .ok()
            .filter(|line| line.version == VERSION);
        let line = line.ok_or_else(|| match serde_json::from_str::<Versioned>(&json) {
            Ok(Versioned { version }) if version > VERSION => {
                format!("version {version} needs a newer smartdelay")
            }
            _ => "it is not a whole report of a run".into(),
        })?;
        let command = line.command.map_or(0.0, |command| command.elapsed_ms);
        let total = time(line.elapsed_ms)? + time(command)? + time(line.stop_ms.unwrap_or(0.0))?;
        let waited = time(line.waiting_ms)?;
        let targets = || {
            line.checks
                .iter()
                .map(|check| &*check.target)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let row = self
            .rows
            .entry(line.name.unwrap_or_else(targets))
            .or_default();
        // A wait is expected to take several attempts, and a worker's runs are no retries.
        let was_retried = line.attempts > 1 && line.mode.as_deref() == Some("retry");
        row.runs += 1;
        row.failed += u64::from(line.exit_code != 0);
        row.retried += u64::from(line.exit_code == 0 && was_retried);
        row.total = row.total.saturating_add(total);
        row.waited = row.waited.saturating_add(waited);
        Ok(())
    }
}

fn time(millis: f64) -> Result<Duration, String> {
    millis::to_duration(millis).ok_or_else(|| "it holds an impossible time".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LINE: &str =
        r#"{"version":1,"name":"a","exit_code":0,"attempts":2,"elapsed_ms":5,"waiting_ms":3}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_damaged_line_costs_no_other(cut in 1..LINE.len() - 1, junk in prop::collection::vec(any::<u8>(), 0..20)) {
            let journal = [LINE.as_bytes(), b"\n", &LINE.as_bytes()[..cut], &junk, b"\n", LINE.as_bytes()].concat();
            let mut totals = Totals::default();
            totals.read(&journal[..]).unwrap();
            prop_assert_eq!(totals.rows["a"].runs, 2);
            prop_assert!(totals.skipped >= 1);
        }
    }
}
