//! The groups that `--next` divides a run into, and the checks of each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::ProbeConfig;
use super::limits::{self, unless_zero};
use crate::check::{AwaitedFiles, Settings};
use crate::cli::CommandLine;
use crate::sys::with_min_grace;
use crate::text::Pattern;
use crate::values::PatternReader;

/// Refuses a group with no check. A lone group without `--start` may have none, since COMMAND is
/// then the check.
pub(super) fn verify(line: &CommandLine) -> Result<()> {
    for (number, group) in (1..)
        .zip(&line.groups)
        .filter(|(_, group)| group.checks.is_empty())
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
    for (number, group) in (1..).zip(&line.groups) {
        let mut built = group.checks.probes(settings, group.has_services());
        if line.groups.len() > 1 {
            built = built.with_context(|| format!("group {number}"));
        }
        let built = built?;
        warning = warning.or(built.warning);
        checks.extend(built.probes.into_iter().map(|probe| ProbeConfig {
            spec: probe.describe().into_spec(group.checks.shared.invert),
            group: number,
            timeout: limits::for_probe(&*probe, attempt_timeout),
            probe,
        }));
    }
    Ok((checks, warning))
}
