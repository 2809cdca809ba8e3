//! The groups that `--next` divides a run into, and the checks of each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Check;
use super::limits::{self, unless_zero};
use crate::check;
use crate::cli::{self, Args, Given};
use crate::model::CheckSpec;
use crate::sys::with_last_call;

/// What a group asks of the run. Options that only shape its checks are in the checks themselves.
#[derive(Default)]
pub struct Group {}

pub(super) fn resolve(given: &Given) -> Result<Vec<Group>> {
    if given.groups.is_empty() {
        return Ok(vec![Group::default()]);
    }
    let resolve_one = |(index, group): (usize, &cli::Group)| {
        // Without --next, COMMAND may be the check.
        ensure!(
            given.groups.len() == 1 || has_check(group),
            "group {} has no check: each --next must stand between two checks",
            index + 1
        );
        Ok(Group {})
    };
    given.groups.iter().enumerate().map(resolve_one).collect()
}

fn has_check(group: &cli::Group) -> bool {
    !group.script.shell.is_empty() || check::first_flag(&group.matches).is_some()
}

/// The group of the command that is a check.
pub(super) fn of_the_command(given: &Given) -> usize {
    let has_script = |group: &cli::Group| !group.script.shell.is_empty();
    given.groups.iter().position(has_script).unwrap_or(0)
}

/// Every check but the command, in the order of the command line, and the first group's warning that has one.
pub(super) fn checks(
    args: &Args,
    given: &Given,
    attempt_timeout: Option<Duration>,
    deadline: Option<Instant>,
) -> Result<(Vec<Check>, Option<String>)> {
    let mut warning = None;
    let mut checks = Vec::new();
    for (index, group) in given.groups.iter().enumerate() {
        let settings = check::Settings {
            non_empty: group.args.non_empty,
            fresh: group.args.fresh,
            stable: args.checks.stable.is_some(),
            stop_match: args.rules.stop_match.clone(),
            attempt_timeout: unless_zero(args.limits.attempt_timeout),
            deadline: with_last_call(deadline),
            awaited: given
                .matches
                .iter()
                .flat_map(check::awaited_files)
                .collect(),
        };
        let mut built = check::build(&group.matches, &settings);
        if given.groups.len() > 1 {
            built = built.with_context(|| format!("group {}", index + 1));
        }
        let built = built?;
        warning = warning.or(built.warning);
        checks.extend(built.probes.into_iter().map(|probe| Check {
            spec: CheckSpec {
                kind: probe.kind(),
                target: probe.target(),
                source: probe.source(),
                inverted: group.args.invert,
            },
            group: index,
            timeout: limits::for_probe(&*probe, attempt_timeout),
            probe,
        }));
    }
    Ok((checks, warning))
}
