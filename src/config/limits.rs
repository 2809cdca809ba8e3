//! What ends a run or an attempt.

use std::time::Duration;

use anyhow::Result;

use super::{Mode, env};
use crate::cli::{Args, duration, values};
use crate::sys::Pid;

const RETRY_ATTEMPTS: u64 = 10;
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const NETWORK_TIMEOUT: Duration = Duration::from_secs(5);
const KILL_AFTER: Duration = Duration::from_secs(5);

/// `None` is no limit.
#[derive(Clone)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub attempts: Option<u64>,
    /// An attempt that made progress does not count toward `attempts`, since the user did not set them.
    progress_is_free: bool,
    pub attempt_timeout: Option<Duration>,
    pub network_timeout: Option<Duration>,
    pub kill_after: Duration,
    pub pids: Vec<Pid>,
}

impl Limits {
    /// Whether an attempt counts toward `attempts`.
    pub fn counts(&self, progress: bool) -> bool {
        !(progress && self.progress_is_free)
    }
}

pub(super) fn resolve(args: &Args, mode: Mode) -> Result<Limits> {
    let flags = &args.limits;
    let by_default =
        |only: Mode| mode == only && flags.timeout.is_none() && flags.max_attempts.is_none();
    let unless_zero = |limit: Option<Duration>| limit.filter(|limit| !limit.is_zero());

    let timeout = env::or(flags.timeout, "TIMEOUT", duration::parse, mode)?;
    let attempts = match mode {
        Mode::Retry => env::or(flags.max_attempts, "MAX_ATTEMPTS", values::attempts, mode)?,
        Mode::Wait | Mode::Worker => flags.max_attempts,
    };
    let attempt_timeout = env::or(
        flags.attempt_timeout,
        "ATTEMPT_TIMEOUT",
        duration::parse,
        mode,
    )?;
    let network_timeout = NETWORK_TIMEOUT + args.checks.tcp_hold.unwrap_or_default();
    // The default gives way to a --stable that could never pass within it.
    let wait_timeout = WAIT_TIMEOUT
        + args
            .checks
            .stable
            .filter(|&stable| stable >= WAIT_TIMEOUT)
            .unwrap_or_default();
    Ok(Limits {
        timeout: unless_zero(timeout.or(by_default(Mode::Wait).then_some(wait_timeout))),
        attempts: attempts.map_or(
            by_default(Mode::Retry).then_some(RETRY_ATTEMPTS),
            |attempts| attempts.0,
        ),
        progress_is_free: flags.max_attempts.is_none(),
        attempt_timeout: unless_zero(attempt_timeout),
        // A variable that leaves no time for --tcp-hold conflicts with it.
        network_timeout: match unless_zero(attempt_timeout).zip(args.checks.tcp_hold) {
            Some((limit, hold)) if limit <= hold => Some(network_timeout),
            _ => unless_zero(attempt_timeout.or(Some(network_timeout))),
        },
        kill_after: flags.kill_after.unwrap_or(KILL_AFTER),
        pids: flags.while_pid.clone(),
    })
}
