//! The beginning of a run with `--detach`: it takes its name, or finds that another run has it.

use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::folder::{Folder, SOCKET};
use super::holder::{Holder, Post};
use super::protocol::HolderState;
use super::remote::{Found, Remote, SILENT};
use super::{SUPERVISOR_VARIABLE, path_variable};
use crate::model::{OnCrash, Outcome, TIMED_OUT};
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
    Joined,
    /// Nothing can be started, and the wait has this outcome.
    Refused(Outcome),
}

/// What to do about a name that a live holder has.
enum Meeting {
    Ended(Claim),
    /// That holder is gone now.
    TryAgain,
}

/// Blocks for as long as another run is starting or stopping the same name.
pub fn claim(
    config: &DetachConfig,
    deadline: Option<Instant>,
    console: &mut Console,
    events: &mut Events,
) -> Result<Claim> {
    let supervisor = path_variable(SUPERVISOR_VARIABLE).map(|path| LocalConnection::connect(&path));
    let Ok(supervisor) = supervisor.transpose() else {
        return Ok(refused(SUPERVISOR_GONE.into()));
    };
    let folder = Folder::create()?;
    let name = &config.name;
    let post = loop {
        let remote = match take_name(&folder, name, events).with_context(|| folder.cannot_use())? {
            NameOwner::Us(post) => break post,
            NameOwner::Another(remote) => remote,
            NameOwner::Silent if sys::interrupt().is_some() => return Ok(cut_short()),
            NameOwner::Silent => bail!("{name} {SILENT}"),
        };
        if let Meeting::Ended(claim) = meet(*remote, config, deadline, console, events) {
            return Ok(claim);
        }
    };
    // What is left in the console's queue would be written by both processes.
    console.flush(deadline);
    let title = format!("smartdelay: holder {name}");
    let forked = output::stderr().across_fork(|| sys::fork_holder(&title, events));
    match forked.context("cannot start a process")? {
        Forked::Caller(caller) => {
            drop((post, supervisor));
            let status = caller.wait(events);
            Ok(Claim::Caller { status })
        }
        Forked::Holder(caller) => {
            let mut holder = Holder::new(config, post, caller);
            if let Some(supervisor) = supervisor {
                holder.await_adoption(supervisor, deadline, events);
            }
            Ok(Claim::Holder(Box::new(holder)))
        }
    }
}

enum NameOwner {
    Us(Post),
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
            return Ok(NameOwner::Us(Post::new(folder, name, listener, log)?));
        }
    }
}

fn meet(
    mut remote: Remote,
    config: &DetachConfig,
    deadline: Option<Instant>,
    console: &mut Console,
    events: &mut Events,
) -> Meeting {
    let name = &config.name;
    if let (HolderState::Crashed, Some(crash)) = (remote.status.state, remote.crash()) {
        console.warn(&format!("{crash}; starting it again"));
        console.show_last_lines(&crash.service, &crash.last_lines);
        remote.ask_to_stop();
    } else if !remote.status.is_ending() {
        return Meeting::Ended(join(remote, config, deadline, console, events));
    }
    console.log(&format!("waiting for the last {name} to stop"));
    match remote.wait(events, deadline, |_| false) {
        true => Meeting::TryAgain,
        false => Meeting::Ended(cut_short()),
    }
}

fn join(
    mut remote: Remote,
    config: &DetachConfig,
    deadline: Option<Instant>,
    console: &mut Console,
    events: &mut Events,
) -> Claim {
    let name = &config.name;
    if remote.status.options != config.options {
        return refused(format!(
            "{name} is running with other options; stop it first, with --stop {name}"
        ));
    }
    if remote.status.state == HolderState::Starting {
        console.log(&format!("waiting for another run to start {name}"));
    }
    if !remote.wait(events, deadline, |status| {
        status.state != HolderState::Starting
    }) {
        return cut_short();
    }
    match remote.status.state {
        HolderState::Running if !remote.is_gone() => Claim::Joined,
        _ => refused(format!(
            "another run has started {name}, and it has failed: see --logs {name}"
        )),
    }
}

fn refused(cause: String) -> Claim {
    Claim::Refused(Outcome::ServiceFailed(cause))
}

/// By the deadline or an interrupt.
fn cut_short() -> Claim {
    Claim::Refused(sys::interrupt().map_or(Outcome::Timeout(TIMED_OUT), Outcome::Interrupted))
}
