//! `--stop`.

use std::cmp::Reverse;
use std::time::Instant;

use anyhow::Result;

use super::folder::{Folder, LOG, SOCKET};
use super::protocol::HolderStatus;
use super::remote::{ANSWER_TIMEOUT, Found, Remote, SILENT};
use crate::model::{FAILED, OWN_ERROR, words};
use crate::report::{Console, Tone};
use crate::sys::Events;

/// Stops the services with these `names`, or else all. Gives the exit status.
pub fn stop(names: &[String], console: &mut Console) -> Result<u32> {
    let folder = Folder::locate()?;
    let events = &mut Events::new()?;
    let mut status = 0;
    let mut remotes = Vec::new();
    for name in folder.these_or_all(names, SOCKET)? {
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
    for remote in remotes {
        status = status.max(stop_one(*remote, console, events));
    }
    Ok(status)
}

fn stop_one(mut remote: Remote, console: &mut Console, events: &mut Events) -> u32 {
    let (name, began) = (remote.status.name.clone(), Instant::now());
    remote.ask_to_stop();
    if !remote.wait(
        events,
        Some(began + ANSWER_TIMEOUT),
        HolderStatus::is_ending,
    ) {
        return give_up(&name, console);
    }
    // A teardown has no time limit.
    remote.wait(events, None, |_| false);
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

fn give_up(name: &str, console: &mut Console) -> u32 {
    console.say(Tone::Bad, &format!("{name} {SILENT}"));
    OWN_ERROR
}
