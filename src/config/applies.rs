//! Refuses an option that cannot apply: ignoring it would hide a mistake in a script.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::check::same_file;
use crate::cli::{Args, Given, StdinMode};

/// Options, and what they need one of.
const NEEDS: [(&[&str], &[&str]); 5] = [
    (
        &[
            "--http-status",
            "--http-body",
            "--http-header",
            "--http-method",
            "--ca-cert",
            "--insecure",
        ],
        &["--http"],
    ),
    (&["--tcp-hold"], &["--tcp"]),
    (&["--non-empty"], &["--file", "--glob"]),
    (&["--fresh"], &["--file", "--glob", "--log"]),
    (
        &["--idle-on", "--work-count", "--target", "--idle-exit"],
        &["--worker"],
    ),
];

/// An option, and what it does not go with.
const EXCLUDES: [(&str, &[&str]); 6] = [
    (
        "--worker",
        &[
            "--file", "--glob", "--gone", "--log", "--tcp", "--unix", "--http",
        ],
    ),
    (
        "--worker",
        &["--any", "--invert", "--stable", "--learn", "--progress"],
    ),
    ("--invert", &["--log"]),
    ("--learn", &["--max-attempts"]),
    ("--no-watch", &["--wake-on"]),
    ("--insecure", &["--ca-cert"]),
];

const NEED_A_COMMAND: [&str; 9] = [
    "--success-on",
    "--expect",
    "--retry-on",
    "--retry-match",
    "--stop-on",
    "--stop-match",
    "--progress",
    "--stdin",
    "--output",
];

pub(super) fn verify(
    args: &Args,
    given: &Given,
    checks_by_command: bool,
    runs_after: bool,
) -> Result<()> {
    let first = |flags: &[&'static str]| flags.iter().copied().find(|flag| given.has(flag));
    for (flags, needed) in NEEDS {
        if let (Some(flag), None) = (first(flags), first(needed)) {
            bail!("{flag} needs {}", needed.join(" or "));
        }
    }
    for (flag, others) in EXCLUDES.into_iter().filter(|(flag, _)| given.has(flag)) {
        if let Some(other) = first(others) {
            bail!("{other} does not go with {flag}");
        }
    }
    if !checks_by_command && !given.has("--plan") {
        let on_a_log = |flag: &str| flag == "--stop-match" && given.has("--log");
        if let Some(flag) = NEED_A_COMMAND
            .into_iter()
            .find(|flag| given.has(flag) && !on_a_log(flag))
        {
            bail!("{flag} needs a command among the checks, such as -c SCRIPT");
        }
    }
    if args.streams.stdin == Some(StdinMode::Replay) {
        ensure!(
            !runs_after,
            "--stdin replay does not apply: stdin is kept for the COMMAND after the checks"
        );
        ensure!(
            !args.worker.worker,
            "--stdin replay does not go with --worker, whose stdin is inherited"
        );
    }
    if let (Some(hold), Some(limit)) = (args.checks.tcp_hold, args.limits.attempt_timeout) {
        ensure!(
            limit.is_zero() || hold < limit,
            "--tcp-hold must be shorter than --attempt-timeout"
        );
    }
    if args.worker.worker {
        verify_worker(args, given, runs_after)?;
    }
    args.report
        .report
        .as_deref()
        .map_or(Ok(()), |report| verify_report(args, report))
}

fn verify_worker(args: &Args, given: &Given, runs_after: bool) -> Result<()> {
    ensure!(!runs_after, "--worker takes -c or a COMMAND, not both");
    ensure!(
        ["--idle-on", "--work-count", "--plan"]
            .iter()
            .any(|flag| given.has(flag)),
        "--worker needs --idle-on CODES or --work-count REGEX, to know when there was nothing to do"
    );
    let idles = |code: u8| {
        args.worker
            .idle_on
            .as_ref()
            .is_some_and(|codes| codes.contains(code))
    };
    match (0..=255).find(|&code| args.rules.succeeds(code) && idles(code)) {
        Some(code) => {
            bail!("--idle-on lists {code}, which means that work was done; see --success-on")
        }
        None => Ok(()),
    }
}

/// The report is emptied before the first attempt, and written after the last.
fn verify_report(args: &Args, report: &Path) -> Result<()> {
    let logs = args.checks.log.iter().step_by(2).map(Path::new);
    let mut inputs = args
        .checks
        .file
        .iter()
        .chain(&args.schedule.learn)
        .map(AsRef::as_ref)
        .chain(logs);
    ensure!(
        !inputs.any(|input| same_file(input, report)),
        "--report would overwrite a file that --file, --log or --learn names"
    );
    Ok(())
}
