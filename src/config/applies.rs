//! Refuses an option that cannot apply, since ignoring it would hide a mistake in a script.
//!
//! Which option needs or excludes which is written beside the options. These are the rules that
//! depend on the run as a whole.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::commands::Commands;
use super::{Check, Config};
use crate::check::{self, command::Rules};
use crate::cli::{Args, Given, LimitArgs, ScheduleArgs, StreamArgs, WorkerArgs};
use crate::model::words::{self, flag};
use crate::process::StdinMode;
use crate::sys::{at_least_last_call, files, threads};
use crate::values;

pub(super) fn verify(args: &Args, given: &Given, commands: &Commands) -> Result<()> {
    let checks_by_command = !commands.checks.is_empty();
    let runs_after = commands.then.is_some();
    if args.worker.worker {
        verify_worker(args, given, runs_after)?;
    } else if let Some(id) = WorkerArgs::NEED_WORKER.iter().find(|id| given.has(id)) {
        bail!("{} needs --worker", flag(id));
    }
    if let (Some(None), [word]) = (&args.schedule.plan, &args.command[..]) {
        let word = word.to_string_lossy();
        ensure!(
            values::rounds(&word).is_err(),
            "the work for --plan goes after '=': write --plan={word}"
        );
    }
    if given.has("start") {
        // The parser compares the options of one group only.
        ensure!(!args.checks.any, "--start does not go with --any");
        ensure!(
            args.report.report.as_deref() != Some(Path::new("-")),
            "--report - does not go with --start, since stdout is COMMAND's: name a file"
        );
    }
    if !checks_by_command && !given.has("plan") {
        let stop_match = (!given.has("log") && !given.has("start")).then_some("stop_match");
        let mut ids = Rules::NEED_A_COMMAND
            .into_iter()
            .chain(stop_match)
            .chain(
                LimitArgs::NEED_A_COMMAND
                    .into_iter()
                    .filter(|_| !given.has("then")),
            )
            .chain(ScheduleArgs::NEED_A_COMMAND)
            .chain(StreamArgs::NEED_A_COMMAND);
        if let Some(id) = ids.find(|id| given.has(id)) {
            let way_out = match id {
                "expect" if given.has("http") => {
                    "; for the answer to --http, use --http-body REGEX"
                }
                "stop_match" if given.has("http") => {
                    "; it does not read the answer to --http, so ask with -c 'curl -fsS URL' and --expect"
                }
                "stop_match" => ", or else --log or --start",
                _ => "",
            };
            bail!(
                "{} needs a command among the checks, such as -c SCRIPT{way_out}",
                flag(id)
            );
        }
    }
    ensure!(
        !(runs_after && args.streams.stdin == Some(StdinMode::Replay)),
        "--stdin replay does not apply: stdin is kept for the COMMAND after the checks"
    );
    Ok(())
}

fn verify_worker(args: &Args, given: &Given, runs_after: bool) -> Result<()> {
    if let Some(check) = given.matches.as_deref().and_then(check::first_flag) {
        bail!("{check} does not go with --worker");
    }
    ensure!(!runs_after, "--worker takes -c or a COMMAND, not both");
    ensure!(
        args.streams.stdin != Some(StdinMode::Replay),
        "--stdin replay does not go with --worker, whose stdin is inherited"
    );
    ensure!(
        given.has("idle_on") || given.has("work_count") || given.has("plan"),
        "--worker needs --idle-on CODES or --work-count REGEX, to know when there was nothing to do"
    );
    let Some(idle) = &args.worker.idle_on else {
        return Ok(());
    };
    match (0..=255).find(|&code| args.rules.succeeds(code) && idle.contains(code)) {
        Some(code) => {
            bail!("--idle-on lists {code}, which means that work was done; see --success-on")
        }
        None => Ok(()),
    }
}

/// The report is emptied before the first attempt, and written after the last.
pub(super) fn verify_report(report: &Path, config: &Config, checks: &[Check]) -> Result<()> {
    let checked = checks
        .iter()
        .filter_map(|check| check.probe.describe().file);
    let inputs: Vec<PathBuf> = checked
        .chain(config.learn.clone())
        .chain(config.journal.clone())
        .collect();
    if inputs.is_empty() || report == Path::new("-") {
        return Ok(());
    }
    let path = report.to_owned();
    let compare = move || inputs.iter().any(|input| files::same_file(input, &path));
    let overwrites =
        threads::within(at_least_last_call(config.deadline()), compare).with_context(|| {
            format!(
                "cannot compare {} with the files to check",
                words::path(report)
            )
        })?;
    ensure!(
        !overwrites,
        "--report would overwrite a file that --file, --log, --learn or --journal names"
    );
    Ok(())
}
