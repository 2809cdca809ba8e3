//! `--stop`.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::folder::{Folder, LOG, SOCKET};
use super::protocol::{self, HolderStatus};
use super::remote::{ANSWER_TIMEOUT, Found, Remote, SILENT};
use crate::model::{FAILED, OWN_ERROR, words};
use crate::report::{Console, Tone};
use crate::sys::{self, Events};

/// A stop that takes longer says what it waits for.
const QUIET_TIME: Duration = Duration::from_secs(3);

/// Stops the services with these `names`, or else all. Gives the exit status.
pub fn stop(names: &[String], console: &mut Console) -> Result<u32> {
    let folder = Folder::locate()?;
    let events = &mut Events::new()?;
    let mut status = 0;
    let mut remotes = Vec::new();
    let names = folder.these_or_all(names, SOCKET)?;
    if names.is_empty() {
        console.log(&folder.none_is_running());
    }
    for name in names {
        let seen = folder.socket_stamp(&name);
        match Found::ask(&folder, &name, events)? {
            Found::Live(remote) => remotes.push(remote),
            Found::Nothing if folder.file(&name, LOG).exists() => {
                console.log(&format!("{name} is not running"));
            }
            Found::Nothing => console.warn(&folder.no_such_service(&name)),
            Found::Stale => {
                console.warn(&format!(
                    "{name} is not running: its smartdelay was killed, or the folder is old or a copy"
                ));
                if let Err(error) = folder.clear_socket(&name, seen) {
                    console.warn(&words::error(&error));
                }
            }
            Found::Silent => status = give_up(&name, console),
        }
    }
    remotes.sort_by_key(|remote| Reverse(remote.status.started_at_us));
    sys::catch_interrupts()?;
    for remote in remotes
        .into_iter()
        .take_while(|_| sys::interrupt().is_none())
    {
        status = status.max(stop_one(*remote, console, events));
    }
    Ok(status)
}

fn stop_one(mut remote: Remote, console: &mut Console, events: &mut Events) -> u32 {
    let (name, began) = (remote.status.name.clone(), Instant::now());
    remote.ask_to_stop();
    let has_answered = remote.wait(
        events,
        Some(began + ANSWER_TIMEOUT),
        HolderStatus::is_ending,
    );
    if !has_answered && sys::interrupt().is_none() {
        return give_up(&name, console);
    }
    if !await_end(&mut remote, began, console, events) {
        remote.connection.send(protocol::INTERRUPT);
        return FAILED;
    }
    for warning in &remote.status.warnings {
        console.warn(&format!("{name}: {warning}"));
    }
    let Some(crash) = remote.crash() else {
        console.log(&format!(
            "{name} stopped in {}",
            words::duration(began.elapsed())
        ));
        return 0;
    };
    console.show_last_lines(&crash.service, &crash.last_lines);
    console.say(Tone::Bad, &crash.to_string());
    FAILED
}

/// A teardown has no time limit. False if a signal comes first.
fn await_end(
    remote: &mut Remote,
    began: Instant,
    console: &mut Console,
    events: &mut Events,
) -> bool {
    if !remote.wait(events, Some(began + QUIET_TIME), |_| false) && sys::interrupt().is_none() {
        let name = &remote.status.name;
        console.log(&format!(
            "still waiting for {name} to stop; Ctrl-C cuts a teardown short"
        ));
    }
    remote.wait(events, None, |_| false)
}

fn give_up(name: &str, console: &mut Console) -> u32 {
    console.say(Tone::Bad, &format!("{name} {SILENT}"));
    OWN_ERROR
}
