//! What ends a run or an attempt.

use std::time::Duration;

use anyhow::Result;

use super::env;
use crate::check::Probe;
use crate::cli::RunArgs;
use crate::model::{Limits, Mode, Source};
use crate::values::{self, duration};

const RETRY_ATTEMPTS: u64 = 10;
const OUTAGE: Duration = Duration::from_secs(120);
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const SERVER_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const KILL_AFTER: Duration = Duration::from_secs(5);

/// A limit of 0 is none.
pub(super) fn unless_zero(limit: Option<Duration>) -> Option<Duration> {
    limit.filter(|limit| !limit.is_zero())
}

pub(super) fn resolve(run: &RunArgs, mode: Mode, is_triaged: bool) -> Result<Limits> {
    let flags = &run.limits;
    let no_flag =
        flags.timeout.is_none() && flags.max_attempts.is_none() && flags.retry_for.is_none();

    let mut timeout = env::or(flags.timeout, "TIMEOUT", duration::parse, mode)?;
    if no_flag && mode == Mode::Wait {
        // The default gives way to a --stable that could never pass within it.
        let stable = run.passing.stable.filter(|&stable| stable >= WAIT_TIMEOUT);
        timeout = timeout.or(Some(WAIT_TIMEOUT + stable.unwrap_or_default()));
    }
    let attempts = match mode {
        Mode::Retry => env::or(flags.max_attempts, "MAX_ATTEMPTS", values::attempts, mode)?,
        Mode::Wait | Mode::Worker => flags.max_attempts,
    };
    let default_attempts = (no_flag && mode == Mode::Retry).then_some(RETRY_ATTEMPTS);
    let has_only_the_default =
        default_attempts.is_some() && attempts.is_none() && timeout.is_none();
    Ok(Limits {
        timeout: unless_zero(timeout),
        attempts: attempts.map_or(default_attempts, |attempts| attempts.0),
        retry_for: unless_zero(flags.retry_for),
        outage: (is_triaged && has_only_the_default).then_some(OUTAGE),
        progress_is_free: flags.max_attempts.is_none(),
        drain: run.worker.drain,
        idle: unless_zero(run.worker.idle_exit),
    })
}

/// Whether `limits` hold a number of attempts that nobody has asked for.
pub(super) fn has_default_attempts(run: &RunArgs, limits: &Limits) -> Result<bool> {
    Ok(limits.attempts.is_some()
        && run.limits.max_attempts.is_none()
        && env::read("MAX_ATTEMPTS", values::attempts)?.is_none())
}

/// `-T` or its variable, where 0 is kept apart from not given.
pub(super) fn attempt_timeout(run: &RunArgs, mode: Mode) -> Result<Option<Duration>> {
    env::or(
        run.limits.attempt_timeout,
        "ATTEMPT_TIMEOUT",
        duration::parse,
        mode,
    )
}

/// How long one try of `probe` may take, given the [`attempt_timeout`].
pub(super) fn for_probe(probe: &dyn Probe, given: Option<Duration>) -> Option<Duration> {
    let check = probe.describe();
    match given {
        Some(Duration::ZERO) => None,
        // A variable that leaves no time for --tcp-hold is at odds with that flag, and is ignored.
        Some(limit) if limit > check.least_time => Some(limit),
        _ if check.source == Source::Server => Some(SERVER_TIMEOUT + check.least_time),
        _ => None,
    }
}
