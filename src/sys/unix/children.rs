//! Our own children: adopting them, signalling them, and reaping them.

use std::io;

use nix::libc;

use super::signals;
use crate::model::{Exit, Pid, Signal};

pub fn our_pid() -> Pid {
    Pid(std::process::id() as i32)
}

/// Collects the children that have ended, adopted ones too. Tells whether any child is left.
pub fn reap(mut ended: impl FnMut(Pid, Exit)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` is live. (nix's wrapper loses a child that died of a real-time signal.)
        let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
        if pid <= 0 {
            return pid == 0;
        }
        ended(Pid(pid), exit_of(status));
    }
}

/// Kills a child, and waits until it has gone. It may turn out to have died of something else.
pub fn kill_and_reap(child: Pid) -> Option<Exit> {
    let mut status = 0;
    // If it has been reaped already, its ID may be another's by now.
    // SAFETY: `status` is live.
    match unsafe { libc::waitpid(child.0, &mut status, libc::WNOHANG) } {
        0 => send(child, signals::KILL).ok()?,
        pid => return (pid == child.0).then(|| exit_of(status)),
    }
    // SAFETY: `status` is live.
    let pid = unsafe { libc::waitpid(child.0, &mut status, 0) };
    (pid == child.0).then(|| exit_of(status))
}

fn exit_of(status: libc::c_int) -> Exit {
    if libc::WIFSIGNALED(status) {
        Exit::Killed(signals::from_number(libc::WTERMSIG(status)))
    } else {
        Exit::Code(libc::WEXITSTATUS(status) as u32)
    }
}

/// Sends `signal`, and then CONT, since a process that is stopped would not act on it.
pub fn send(to: Pid, signal: Signal) -> io::Result<()> {
    // SAFETY: the call takes two integers.
    nix::Error::result(unsafe { libc::kill(to.0, signal.number) })?;
    resume(to);
    Ok(())
}

/// Lets a process that is stopped go on.
pub fn resume(process: Pid) {
    // SAFETY: the call takes two integers.
    unsafe { libc::kill(process.0, libc::SIGCONT) };
}

/// What becomes of a descendant of ours whose parent ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Orphans {
    /// It becomes our child. So the last of a tree to end is always ours, and SIGCHLD tells.
    Adopted,
    /// It is lost to us, as ever on this system.
    #[cfg_attr(target_os = "linux", expect(dead_code))]
    Lost,
    /// It is lost to us, because a sandbox or an emulator has refused what the system offers.
    Refused,
}

#[cfg(target_os = "linux")]
pub fn adopt_orphans() -> Orphans {
    match nix::sys::prctl::set_child_subreaper(true) {
        Ok(()) => Orphans::Adopted,
        Err(_) => Orphans::Refused,
    }
}

#[cfg(not(target_os = "linux"))]
pub fn adopt_orphans() -> Orphans {
    Orphans::Lost
}

pub(super) fn stop_adopting_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(false);
}
