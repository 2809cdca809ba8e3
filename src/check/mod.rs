//! The kinds of check. Each answers "passed", or "not yet" with a reason.

mod command;
mod dial;
mod files;
mod glob;
#[cfg(feature = "http")]
mod http;
mod log;
mod set;
mod socket;
mod tail;
mod watch;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub use command::{CommandCheck, Judgement, Stop};
pub use files::same_file;
pub use set::{Checks, Scope, Standing, Verdict};
pub use watch::Watch;

use crate::cli::{Args, Given};
use crate::report::words;
use crate::text::Pattern;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Truth {
    Holds,
    Fails,
    /// The check could not be made, so it does not pass even under `--invert`.
    #[default]
    Unknown,
    /// It never will hold.
    Fatal,
}

/// What a check found.
#[derive(Debug, Default)]
pub struct Finding {
    truth: Truth,
    /// Also given when it holds, which under `--invert` is why it fails.
    reason: String,
    /// Changes whenever a file does.
    stamp: u64,
    size: u64,
    /// Nothing listens yet, and on this machine, so asking again loads no one.
    knock: bool,
    retry_after: Option<Duration>,
}

impl Finding {
    fn new(truth: Truth, reason: impl Into<String>) -> Self {
        Self {
            truth,
            reason: reason.into(),
            ..Self::default()
        }
    }
}

pub enum Answer {
    Now(Finding),
    /// Work that blocks, for a thread that can be abandoned.
    Later(Box<dyn FnOnce() -> Finding + Send>),
}

/// Any check but the command.
pub trait Probe {
    fn kind(&self) -> &'static str;

    /// Safe to show.
    fn target(&self) -> String;

    /// Called before the first attempt, and after our own changes to files. `--fresh` takes its bearings.
    fn begin(&mut self) {}

    /// Should be done by `until`.
    fn probe(&mut self, until: Option<Instant>) -> Answer;

    /// Whether it asks a server, rather than the file system.
    fn is_remote(&self) -> bool {
        false
    }

    /// Watches whatever could change the answer.
    fn watch(&self, _: &mut Watch) {}
}

type Probes = Vec<Box<dyn Probe>>;

/// The checks in the order that they were given.
pub fn build(args: &Args, given: &Given) -> Result<Probes> {
    let checks = &args.checks;
    let wants = files::Wants {
        non_empty: checks.non_empty,
        fresh: checks.fresh,
        stable: checks.stable.is_some(),
    };
    let log = |pair: &[std::ffi::OsString]| {
        ensure!(
            !pair[0].is_empty(),
            "the path is empty (is a variable unset?)"
        );
        ensure!(pair[1] != "--", "it takes a PATH and a REGEX");
        let ready = Pattern::new(pair[1].to_str().context("the regex is not UTF-8")?)
            .map_err(anyhow::Error::msg)?;
        Ok(log::Log::new(
            pair[0].as_ref(),
            ready,
            args.rules.stop_match.clone(),
            checks.fresh,
        ))
    };
    let kinds = [
        (
            "--file",
            1,
            each(&checks.file, |path| Ok(files::Exists::new(path, wants))),
        ),
        (
            "--glob",
            1,
            each(&checks.glob, |pattern| glob::Glob::new(pattern, wants)),
        ),
        (
            "--gone",
            1,
            each(&checks.gone, |path| Ok(files::Gone(path.clone()))),
        ),
        ("--log", 2, each(checks.log.chunks(2), log)),
        (
            "--tcp",
            1,
            each(&checks.tcp, |address| {
                socket::Tcp::new(address, checks.tcp_hold)
            }),
        ),
        (
            "--unix",
            1,
            each(&checks.unix, |path| socket::Unix::new(path)),
        ),
        ("--http", 1, http_checks(args)?),
    ];
    let mut placed = Vec::new();
    for (flag, values, probes) in kinds {
        placed.extend(
            given
                .places(flag)
                .iter()
                .step_by(values)
                .zip(probes.with_context(|| format!("invalid {flag}"))?),
        );
    }
    placed.sort_by_key(|(place, _)| *place);
    Ok(placed.into_iter().map(|(_, probe)| probe).collect())
}

fn each<T, P: Probe + 'static>(
    values: impl IntoIterator<Item = T>,
    new: impl Fn(T) -> Result<P>,
) -> Result<Probes> {
    values
        .into_iter()
        .map(|value| Ok(Box::new(new(value)?) as Box<dyn Probe>))
        .collect()
}

/// The outer error is in the options that the URLs share, and the inner one in a URL.
#[cfg(feature = "http")]
fn http_checks(args: &Args) -> Result<Result<Probes>> {
    if args.checks.http.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let client = std::sync::Arc::new(http::Client::new(&args.http)?);
    Ok(each(&args.checks.http, |url| {
        http::Http::new(url, client.clone())
    }))
}

#[cfg(not(feature = "http"))]
fn http_checks(args: &Args) -> Result<Result<Probes>> {
    ensure!(
        args.checks.http.is_empty(),
        "no --http: this smartdelay was built without its 'http' feature"
    );
    Ok(Ok(Vec::new()))
}

/// A failure of the system to answer, as the end of a sentence.
fn unknown(error: &std::io::Error) -> Finding {
    use std::io::ErrorKind::{TimedOut, WouldBlock};
    let timed_out = matches!(error.kind(), TimedOut | WouldBlock);
    Finding::new(
        Truth::Unknown,
        if timed_out {
            words::TIMED_OUT.into()
        } else {
            crate::sys::describe(error)
        },
    )
}
