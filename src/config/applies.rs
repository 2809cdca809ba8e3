//! Refuses an option that cannot apply, since ignoring it would hide a mistake in a script.
//!
//! That two options exclude each other is declared beside them, for the parser. These are the rules that
//! depend on the run as a whole.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::commands::Commands;
use super::{Config, ProbeConfig};
use crate::check::Kind;
use crate::cli::{CommandLine, WorkerArgs};
use crate::model::words;
use crate::process::StdinMode;
use crate::sys::{deferred_term, files, threads, with_min_grace};
use crate::values::{self, Codes, first_given};

pub(super) fn verify(line: &CommandLine, commands: &Commands) -> Result<()> {
    let run = &line.run;
    let runs_after = commands.then.is_some();
    refuse_what_the_system_lacks(line)?;
    if run.worker.worker {
        verify_worker(line, runs_after)?;
    } else {
        refuse_options_of_a_worker(&run.worker)?;
    }
    if let (Some(None), [word]) = (&run.schedule.plan, &line.command[..]) {
        let word = word.to_string_lossy();
        ensure!(
            values::rounds(&word).is_err(),
            "the work for --plan goes after '=': write --plan={word}"
        );
    }
    ensure!(
        !(run.schedule.share.is_some() && line.has_services()),
        "--share does not go with --start, since a run's services are its own"
    );
    if runs_after && (line.has_services() || run.services.supervise) {
        ensure!(
            run.report.report.as_deref() != Some(Path::new("-")),
            "--report - does not go with --start or --supervise, since stdout is COMMAND's: name a file"
        );
    }
    let awaits_command = commands
        .checks
        .iter()
        .any(|(number, _)| !line.groups[number - 1].fail_if);
    if !awaits_command && run.schedule.plan.is_none() {
        refuse_options_of_a_command(line)?;
    }
    ensure!(
        !((runs_after || run.services.detach) && run.streams.stdin == Some(StdinMode::Replay)),
        "--stdin replay does not apply: stdin is kept for the COMMAND after the checks"
    );
    Ok(())
}

fn refuse_what_the_system_lacks(line: &CommandLine) -> Result<()> {
    let has_closed = line.groups.iter().any(|group| group.checks.shared.closed);
    let has_drain = line.run.worker.drain.is_some();
    for (is_given, flag, obstacle) in [
        (has_closed, "--closed", files::OBSTACLE_TO_CLOSED),
        (has_drain, "--drain", deferred_term::OBSTACLE),
    ] {
        if let (true, Some(obstacle)) = (is_given, obstacle) {
            bail!("{flag} cannot work here: {obstacle}");
        }
    }
    Ok(())
}

fn refuse_options_of_a_worker(worker: &WorkerArgs) -> Result<()> {
    let unused = first_given([
        (worker.idle_on.is_some(), "--idle-on"),
        (worker.work_count.is_some(), "--work-count"),
        (worker.target.is_some(), "--target"),
        (worker.idle_exit.is_some(), "--idle-exit"),
        (worker.drain.is_some(), "--drain"),
    ]);
    match unused {
        Some(flag) => bail!("{flag} needs --worker"),
        None => Ok(()),
    }
}

/// For a run with no command among its checks.
fn refuse_options_of_a_command(line: &CommandLine) -> Result<()> {
    let (run, rules) = (&line.run, &line.run.rules);
    let (instead_of_expect, instead_of_stop_match) = if line.has(Kind::Http) {
        (
            "; for the answer to --http, use --http-body REGEX",
            "; it does not read the answer to --http, so ask with -c 'curl -fsS URL' and --expect",
        )
    } else {
        ("", ", or else --log or --start")
    };
    let reads_other_lines = line.has(Kind::Log) || line.has_services();
    let instead_of_fail_match = if reads_other_lines {
        "; for a fatal line of a log or a service, use --stop-match REGEX"
    } else {
        ""
    };
    let stop_match_is_unused = rules.stop_match.is_some() && !reads_other_lines;
    let stall_is_unused = run.limits.stall.is_some() && !line.has_then();
    // Each flag comes with what else to say.
    let unused = first_given([
        (rules.triage, ("--triage", "")),
        (rules.success_on.is_some(), ("--success-on", "")),
        (rules.expect.is_some(), ("--expect", instead_of_expect)),
        (
            rules.fail_match.is_some(),
            ("--fail-match", instead_of_fail_match),
        ),
        (rules.retry_on.is_some(), ("--retry-on", "")),
        (rules.retry_match.is_some(), ("--retry-match", "")),
        (rules.stop_on.is_some(), ("--stop-on", "")),
        (
            rules.retry_after_match.is_some(),
            ("--retry-after-match", ""),
        ),
        (
            stop_match_is_unused,
            ("--stop-match", instead_of_stop_match),
        ),
        (stall_is_unused, ("--stall", "")),
        (run.schedule.progress.is_some(), ("--progress", "")),
        (run.streams.stdin.is_some(), ("--stdin", "")),
        (run.streams.output.is_some(), ("--output", "")),
    ]);
    match unused {
        Some((flag, advice)) => {
            bail!("{flag} needs a command among the checks, such as -c SCRIPT{advice}")
        }
        None => Ok(()),
    }
}

fn verify_worker(line: &CommandLine, runs_after: bool) -> Result<()> {
    let run = &line.run;
    if let Some(kind) = line.kinds().min() {
        bail!("{kind} does not go with --worker");
    }
    ensure!(
        run.limits.retry_for.is_none(),
        "--retry-for does not go with --worker; use -t, which lets a worker's job finish"
    );
    ensure!(!runs_after, "--worker takes -c or a COMMAND, not both");
    ensure!(
        run.streams.stdin != Some(StdinMode::Replay),
        "--stdin replay does not go with --worker, whose stdin is inherited"
    );
    ensure!(
        run.worker.idle_on.is_some()
            || run.worker.work_count.is_some()
            || run.schedule.plan.is_some(),
        "--worker needs --idle-on CODES or --work-count REGEX, to know when there was nothing to do"
    );
    let Some(idle) = &run.worker.idle_on else {
        return Ok(());
    };
    let success = run.rules.success_on.iter().flat_map(Codes::starts);
    let in_both = |&code: &u32| run.rules.succeeds(code) && idle.contains(code);
    match idle.starts().chain(success).filter(in_both).min() {
        Some(code) => {
            bail!("--idle-on lists {code}, which means that work was done; see --success-on")
        }
        None => Ok(()),
    }
}

/// The report and the `--share` file are written over, so neither may be a file that is needed.
pub(super) fn verify_written_files(config: &Config, checks: &[ProbeConfig]) -> Result<()> {
    let report = config
        .report
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    if report.is_none() && config.share.is_none() {
        return Ok(());
    }
    let checked = checks
        .iter()
        .filter_map(|check| check.probe.describe().file);
    let mut needed: Vec<PathBuf> = checked
        .chain(config.learn.clone())
        .chain(config.journal.clone())
        .collect();
    if let Some(share) = &config.share {
        ensure!(
            !is_among(share, [&needed[..], &config.wake_on].concat(), config)?,
            "--share needs a file of its own, not one that --file, --log, --wake-on, --learn or --journal names"
        );
        needed.push(share.clone());
    }
    if let Some(report) = report {
        ensure!(
            !is_among(report, needed, config)?,
            "--report would overwrite a file that --file, --log, --learn, --share or --journal names"
        );
    }
    Ok(())
}

fn is_among(path: &Path, others: Vec<PathBuf>, config: &Config) -> Result<bool> {
    if others.is_empty() {
        return Ok(false);
    }
    let owned = path.to_owned();
    let compare = move || others.iter().any(|other| files::same_file(other, &owned));
    threads::within(with_min_grace(config.deadline()), compare).with_context(|| {
        format!(
            "cannot compare {} with the files to check",
            words::path(path)
        )
    })
}
