//! The beginning of a run with `--detach`: it takes its name, or finds that another run has it.

use std::io::ErrorKind;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::folder::{Folder, SOCKET};
use super::holder::{Holder, TakenName};
use super::protocol::HolderState;
use super::remote::{Found, Remote, SILENT};
use super::{SUPERVISOR_VARIABLE, path_variable};
use crate::model::{FAILED, OnCrash, Outcome, TIMED_OUT, words};
use crate::output;
use crate::report::Console;
use crate::sys::{self, Events, Forked, LocalConnection, LocalListener};

pub(super) const SUPERVISOR_GONE: &str = "the --supervise that this runs under has ended";

pub struct DetachConfig {
    pub name: String,
    /// What is started and waited for, in words that are the same for the same line.
    pub options: Vec<String>,
    pub on_crash: Option<OnCrash>,
}

pub enum Claim {
    /// This is the new holder, which does the run.
    Holder(Box<Holder>),
    /// This is the process that the caller started, and the holder has done the run.
    Caller { status: u32 },
    /// The same services are running already.
    Joined(JoinedHolder),
    /// Nothing can be started, and the wait has this outcome.
    Refused(Outcome),
}

/// The holder of the services whose checks this run waits for.
pub struct JoinedHolder(Box<Remote>);

impl JoinedHolder {
    /// The outcome of the wait, once the services are not running. Call this after every sleep.
    pub fn tend(&mut self) -> Option<Outcome> {
        let remote = &mut self.0;
        remote.tend();
        if remote.is_running() {
            return None;
        }
        Some(Outcome::ServiceFailed(match remote.crash() {
            Some(crash) => crash.to_string(),
            None => format!("{} has been stopped", remote.status.name),
        }))
    }
}

/// Until when a run waits for another that has its name.
#[derive(Clone, Copy)]
pub struct ClaimLimits {
    pub deadline: Option<Instant>,
    /// The end of `--retry-for`.
    pub retries_end: Option<Instant>,
}

impl ClaimLimits {
    fn end(self) -> Option<Instant> {
        sys::earliest([self.deadline, self.retries_end])
    }

    /// The claim of a run whose wait was ended by a limit or an interrupt.
    fn cut_short(self) -> Claim {
        Claim::Refused(match sys::interrupt() {
            Some(signal) => Outcome::Interrupted(signal),
            None if sys::is_past(self.deadline) => Outcome::Timeout(TIMED_OUT),
            None => Outcome::MaxAttempts(FAILED),
        })
    }
}

/// What has come of finding a live holder with our name.
enum NameConflict {
    Settled(Claim),
    /// The name may be free now.
    HolderGone,
}

/// Blocks for as long as another run is starting or stopping the same name.
pub fn claim(
    config: &DetachConfig,
    limits: ClaimLimits,
    console: &mut Console,
    events: &mut Events,
) -> Result<Claim> {
    let supervisor = match connect_to_supervisor() {
        Ok(supervisor) => supervisor,
        Err(cause) => return Ok(refused(cause)),
    };
    let folder = Folder::create()?;
    let name = &config.name;
    let taken = loop {
        let remote = match take_name(&folder, name, events).with_context(|| folder.cannot_use())? {
            NameOwner::Us(taken) => break taken,
            NameOwner::Another(remote) => remote,
            NameOwner::Silent if sys::interrupt().is_some() => return Ok(limits.cut_short()),
            NameOwner::Silent => bail!("{name} {SILENT}"),
        };
        if let NameConflict::Settled(claim) =
            resolve_conflict(*remote, config, limits, console, events)
        {
            return Ok(claim);
        }
    };
    // What is left in the console's queue would be written by both processes.
    console.flush(limits.deadline);
    let title = format!("smartdelay: holder {name}");
    let forked = output::stderr().across_fork(|| sys::fork_holder(&title, events));
    match forked.context("cannot start a process")? {
        Forked::Caller(caller) => {
            drop((taken, supervisor));
            let status = caller.wait(events);
            Ok(Claim::Caller { status })
        }
        Forked::Holder(caller) => {
            let mut holder = Holder::new(config, taken, caller);
            if let Some(supervisor) = supervisor {
                holder.await_adoption(supervisor, limits.deadline, events);
            }
            Ok(Claim::Holder(Box::new(holder)))
        }
    }
}

/// `None` if we do not run under one.
fn connect_to_supervisor() -> Result<Option<LocalConnection>, String> {
    let Some(path) = path_variable(SUPERVISOR_VARIABLE) else {
        return Ok(None);
    };
    let shown = words::path(&path);
    let connection = LocalConnection::connect(&path).map_err(|error| match error.kind() {
        ErrorKind::ConnectionRefused => SUPERVISOR_GONE.into(),
        ErrorKind::NotFound => format!("{SUPERVISOR_GONE}, or {shown} has been removed"),
        _ => format!(
            "cannot reach the --supervise at {shown}: {}",
            words::describe(&error)
        ),
    })?;
    Ok(Some(connection))
}

enum NameOwner {
    Us(TakenName),
    Another(Box<Remote>),
    Silent,
}

fn take_name(folder: &Folder, name: &str, events: &mut Events) -> Result<NameOwner> {
    loop {
        let seen = folder.socket_stamp(name);
        match Found::ask(folder, name, events)? {
            Found::Live(remote) => return Ok(NameOwner::Another(remote)),
            Found::Silent => return Ok(NameOwner::Silent),
            Found::Nothing | Found::Stale => {}
        }
        if let Some(_lock) = folder.clear_socket(name, seen)? {
            let log = folder.create_log(name)?;
            let listener = LocalListener::bind(&folder.file(name, SOCKET))?;
            return Ok(NameOwner::Us(TakenName::new(folder, name, listener, log)?));
        }
    }
}

fn resolve_conflict(
    mut remote: Remote,
    config: &DetachConfig,
    limits: ClaimLimits,
    console: &mut Console,
    events: &mut Events,
) -> NameConflict {
    let name = &config.name;
    if let (HolderState::Crashed, Some(crash)) = (remote.status.state, remote.crash()) {
        console.warn(&format!("{crash}; starting it again"));
        console.show_last_lines(&crash.service, &crash.last_lines);
        remote.ask_to_stop();
    } else if !remote.status.is_ending() {
        return NameConflict::Settled(join(remote, config, limits, console, events));
    }
    console.log(&format!("waiting for the last {name} to stop"));
    match remote.wait(events, limits.end(), |_| false) {
        true => NameConflict::HolderGone,
        false => NameConflict::Settled(limits.cut_short()),
    }
}

fn join(
    mut remote: Remote,
    config: &DetachConfig,
    limits: ClaimLimits,
    console: &mut Console,
    events: &mut Events,
) -> Claim {
    let name = &config.name;
    if let Some(kind) = kind_of_difference(&remote.status.options, &config.options) {
        return refused(format!(
            "cannot detach {name}: it is running already with other options ({kind} differs); end it with --stop {name}"
        ));
    }
    if remote.status.state == HolderState::Starting {
        console.log(&format!("waiting for another run to start {name}"));
    }
    if !remote.wait(events, limits.end(), |status| {
        status.state != HolderState::Starting
    }) {
        return limits.cut_short();
    }
    match remote.is_running() {
        true => Claim::Joined(JoinedHolder(Box::new(remote))),
        false => refused(format!(
            "another run has started {name}, and it has failed: see --logs {name}"
        )),
    }
}

/// In words, since the options themselves may hold a password. `None` if they are the same.
fn kind_of_difference(theirs: &[String], ours: &[String]) -> Option<&'static str> {
    if theirs == ours {
        return None;
    }
    let is_in_one_only = |option: &&String| theirs.contains(option) != ours.contains(option);
    let option = ours.iter().chain(theirs).find(is_in_one_only);
    Some(match option.and_then(|option| option.split(' ').next()) {
        Some("folder") => "the current folder",
        Some("start") => "--start",
        Some("teardown") => "--teardown",
        Some("signal") => "--signal",
        Some(_) => "a check",
        None => "their order",
    })
}

fn refused(cause: String) -> Claim {
    Claim::Refused(Outcome::ServiceFailed(cause))
}
