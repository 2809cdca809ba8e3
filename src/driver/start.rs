//! What comes before a stage's wait: the guard against a stale server, and the start of its services.

use super::context::RunContext;
use super::probes::Probes;
use crate::check::Moment;
use crate::config::ServiceGroup;
use crate::engine::{CheckId, Input};
use crate::model::{CheckSpec, Outcome, TIMED_OUT, words};
use crate::sys::{earliest, is_past};

/// Starts the group's services, unless its servers answer already and may be reused. `checks` are
/// the group's own, among the stage's `probes`. The error is the outcome of the run.
pub(super) fn start_group(
    context: &mut RunContext,
    group: &ServiceGroup,
    probes: &mut Probes,
    checks: &[(CheckId, &CheckSpec)],
) -> Result<(), Outcome> {
    let servers: Vec<_> = checks
        .iter()
        .copied()
        .filter(|(_, spec)| spec.shows_a_server())
        .collect();
    let answering = try_once(context, probes, &servers)?;
    if let (Some(server), false) = (answering.first(), group.reuse) {
        return Err(Outcome::ServiceFailed(format!(
            "{server} passes before its service has started, so an old server may be answering: stop it, or take \
             it with --reuse; if it is not this service's, put it in a group of its own with --next"
        )));
    }
    let is_reused = !servers.is_empty() && answering.len() == servers.len();
    let moment = if is_reused {
        Moment::GroupIsReused
    } else {
        Moment::GroupStarts
    };
    let ids: Vec<CheckId> = checks.iter().map(|(id, _)| *id).collect();
    let prepared = probes.prepare(&ids, moment);
    context.interruption().map_or(Ok(()), Err)?;
    prepared.map_err(|_| Outcome::Timeout(TIMED_OUT))?;
    if is_reused {
        context.services.reuse(group);
        context
            .console
            .log(&format!("{} answers already, and is reused", answering[0]));
        return Ok(());
    }
    let listeners: Vec<_> = ids
        .iter()
        .filter_map(|&id| probes.idle(id)?.describe().listener)
        .collect();
    let started = context.start_services(group, &listeners);
    started.map_err(|error| Outcome::Error(words::error(&error)))
}

/// Those of the `servers` that pass.
fn try_once<'a>(
    context: &mut RunContext,
    probes: &mut Probes,
    servers: &[(CheckId, &'a CheckSpec)],
) -> Result<Vec<&'a CheckSpec>, Outcome> {
    let mut answers = Vec::new();
    for &(id, _) in servers {
        probes.start(id, None, &mut answers);
    }
    loop {
        context.tend();
        probes.tend(&mut answers);
        context.interruption().map_or(Ok(()), Err)?;
        if is_past(context.config.deadline()) {
            return Err(Outcome::Timeout(TIMED_OUT));
        }
        if answers.len() == servers.len() {
            break;
        }
        context.sleep(
            Vec::new(),
            earliest([probes.next_timeout(), context.config.deadline()]),
        );
    }
    let passes = |id| {
        let is_pass = |answer: &Input| matches!(answer, Input::Found(of, finding) if *of == id && finding.truth.passes(false));
        answers.iter().any(is_pass)
    };
    Ok(servers
        .iter()
        .filter(|(id, _)| passes(*id))
        .map(|(_, spec)| *spec)
        .collect())
}
