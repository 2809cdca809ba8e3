//! The groups that `--next` divides a run into, and the checks of each.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::limits::{self, unless_zero};
use super::{Check, commands};
use crate::check;
use crate::cli::{self, Args, Given};
use crate::sys::at_least_last_call;
use crate::values::PatternReader;

/// Refuses a group with no check. A lone group without `--start` may have none, since COMMAND is
/// then the check.
pub(super) fn verify(given: &Given) -> Result<()> {
    for (number, group) in (1..)
        .zip(&given.groups)
        .filter(|(_, group)| !has_check(group))
    {
        ensure!(
            group.services.start.is_empty(),
            "--start needs a check in its group, such as --for URL or --says REGEX, to know when the service is ready"
        );
        ensure!(
            given.groups.len() == 1,
            "group {number} has no check: each --next must stand between two checks"
        );
    }
    Ok(())
}

fn has_check(group: &cli::Group) -> bool {
    !group.script.shell.is_empty() || check::first_flag(&group.matches).is_some()
}

/// Every check but the commands, in the order of the command line, and the first warning that any
/// group gave.
pub(super) fn checks(
    args: &Args,
    given: &Given,
    patterns: &Rc<PatternReader>,
    attempt_timeout: Option<Duration>,
    deadline: Option<Instant>,
) -> Result<(Vec<Check>, Option<String>)> {
    let mut warning = None;
    let mut checks = Vec::new();
    for (number, group) in (1..).zip(&given.groups) {
        let settings = check::Settings {
            non_empty: group.args.non_empty,
            fresh: group.args.fresh,
            stable: args.checks.stable.is_some(),
            inverted: group.args.invert,
            patterns: patterns.clone(),
            stop_match: commands::stop_match(args, patterns)?,
            attempt_timeout: unless_zero(args.limits.attempt_timeout),
            deadline: at_least_last_call(deadline),
            run_has_services: given.has("start"),
            group_has_services: !group.services.start.is_empty(),
            match_count: group.args.match_count,
            evidence: args.report.verbose >= 2,
            awaited: given
                .matches
                .iter()
                .flat_map(|matches| check::awaited_files(matches))
                .collect(),
        };
        let mut built = check::build(&group.matches, &settings);
        if given.groups.len() > 1 {
            built = built.with_context(|| format!("group {number}"));
        }
        let built = built?;
        warning = warning.or(built.warning);
        checks.extend(built.probes.into_iter().map(|probe| Check {
            spec: probe.describe().into_spec(group.args.invert),
            group: number,
            timeout: limits::for_probe(&*probe, attempt_timeout),
            probe,
        }));
    }
    Ok((checks, warning))
}
