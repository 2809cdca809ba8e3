//! Leaves a run to another smartdelay, and stays to see how it ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::events::Events;
use super::{children, inherited, signals};
use crate::model::Pid;

/// Runs `command`, a smartdelay, to its end, and gives its status as a shell would.
///
/// We outlive any interrupt, and pass it on as TERM: after INT a command may take as long as it
/// likes, while after TERM it gets KILL in time.
pub fn delegate(command: &mut Command) -> io::Result<u32> {
    let mut events = Events::new()?;
    signals::catch_interrupts()?;
    if inherited::pipe_ignored() {
        // `Command` restores the default, and the caller's choice is to be handed on.
        let ignore = || {
            inherited::ignore_pipe();
            Ok(())
        };
        // SAFETY: `signal` is safe to call after a fork.
        unsafe { command.pre_exec(ignore) };
    }
    // In a group of its own, a script's `kill 0` reaches neither us nor our caller.
    let child = Pid(command.process_group(0).spawn()?.id().cast_signed());
    loop {
        let mut ended = None;
        children::reap(|pid, exit| ended = ended.or((pid == child).then_some(exit)));
        if let Some(exit) = ended {
            return Ok(exit.status());
        }
        if signals::take().next().is_some() {
            let _ = children::send(child, signals::TERM);
        }
        events.wait(None);
    }
}
