//! The groups that `--next` and `--fail-if` divide a run into, and the checks of each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::ProbeConfig;
use super::limits::{self, unless_zero};
use crate::check::{AwaitedFiles, GroupPlace, Kind, Settings};
use crate::cli::{CommandLine, GroupArgs};
use crate::sys::with_min_grace;
use crate::text::Pattern;
use crate::values::PatternReader;

/// Refuses a group with no check. A lone group without `--start` may have none, since COMMAND is
/// then the check.
pub(super) fn verify(line: &CommandLine) -> Result<()> {
    verify_fail_if(line)?;
    for (number, group) in (1..)
        .zip(&line.groups)
        .filter(|(_, group)| group.checks.is_empty() && !group.fail_if)
    {
        ensure!(
            !group.has_services(),
            "--start needs a check in its group, such as --for URL or --says REGEX, to know when the service is ready"
        );
        ensure!(
            line.groups.len() == 1,
            "group {number} has no check: each --next must stand between two checks"
        );
    }
    Ok(())
}

fn verify_fail_if(line: &CommandLine) -> Result<()> {
    for group in line.groups.iter().filter(|group| group.fail_if) {
        ensure!(
            !line.groups[0].checks.is_empty(),
            "--fail-if must follow the checks to wait for; to retry a command, give it with -c"
        );
        ensure!(
            !group.has_services(),
            "--start cannot be in the group of a --fail-if: put --next before it"
        );
        ensure!(
            !group.checks.kinds.contains(&Kind::Says),
            "--says does not go with --fail-if; for a service's fatal line, use --stop-match REGEX"
        );
    }
    Ok(())
}

pub(super) fn settings(
    line: &CommandLine,
    patterns: PatternReader,
    stop_match: Option<Pattern>,
    deadline: Option<Instant>,
) -> Settings {
    Settings {
        stable: line.run.passing.stable.is_some(),
        patterns,
        stop_match,
        attempt_timeout: unless_zero(line.run.limits.attempt_timeout),
        deadline: with_min_grace(deadline),
        awaited: AwaitedFiles::of(line.groups.iter().map(|group| &group.checks)),
        run_has_services: line.has_services(),
        evidence: line.run.report.verbose >= 2,
    }
}

/// Every check but the commands, in the order of the command line, and the first warning that any
/// group gave.
pub(super) fn checks(
    line: &CommandLine,
    settings: &Settings,
    attempt_timeout: Option<Duration>,
) -> Result<(Vec<ProbeConfig>, Option<String>)> {
    let mut warning = None;
    let mut checks = Vec::new();
    let naming_file = group_that_names_file(line);
    for (index, group) in line
        .groups
        .iter()
        .enumerate()
        .filter(|(_, group)| !group.judges_replies())
    {
        let number = index + 1;
        let judges = line.groups[number..]
            .iter()
            .take_while(|group| group.judges_replies());
        let place = GroupPlace {
            has_services: group.has_services(),
            names_file: naming_file == Some(index),
            fail_if_replies: judges.map(|group| &group.checks).collect(),
        };
        let mut built = group.checks.probes(settings, place);
        if line.groups.len() > 1 {
            built = built.with_context(|| format!("group {number}"));
        }
        let built = built?;
        warning = warning.or(built.warning);
        checks.extend(built.probes.into_iter().map(|probe| {
            ProbeConfig {
                spec: probe
                    .describe()
                    .into_spec(group.checks.shared.invert, group.fail_if.then_some(number)),
                group: number,
                timeout: limits::for_probe(&*probe, attempt_timeout),
                probe,
            }
        }));
    }
    Ok((checks, warning))
}

/// The index of the group whose first `--glob` sets `SMARTDELAY_FILE`.
pub(super) fn group_that_names_file(line: &CommandLine) -> Option<usize> {
    let first_glob = line.groups.iter().position(|group| {
        group.checks.kinds.contains(&Kind::Glob) && !group.fail_if && !group.checks.shared.invert
    });
    first_glob.filter(|_| runs_something(line))
}

/// Whether some program could read `SMARTDELAY_FILE`.
fn runs_something(line: &CommandLine) -> bool {
    let has_script = |group: &GroupArgs| !group.checks.scripts.is_empty();
    !line.command.is_empty()
        || line.run.on_retry.is_some()
        || line.has_services()
        || line.groups.iter().any(has_script)
}
