//! Splits a run with `--detach` in two. The **holder** does all of the run, in a session of its own,
//! and stays. The process that the caller started only waits until the holder releases it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::libc;

use super::events::Events;
use super::local::LocalConnection;
use super::{children, descriptors, inherited, signals, streams};
use crate::model::Pid;

/// Nothing is to be done before [`fork_holder`] on a system that can fork.
pub fn run_again_as_holder(_argv: &[OsString]) -> io::Result<Option<u32>> {
    Ok(None)
}

pub enum Forked {
    Caller(CallerSide),
    Holder(HolderSide),
}

/// Call this before any thread has been started that is still needed, since the holder has none of them.
pub fn fork_holder(title: &str, events: &mut Events) -> io::Result<Forked> {
    let (callers_end, holders_end) = UnixStream::pair()?;
    let null = streams::null()?;
    // SAFETY: see above.
    let pid = Errno::result(unsafe { libc::fork() })?;
    if pid != 0 {
        return Ok(Forked::Caller(CallerSide {
            holder: Pid(pid),
            link: LocalConnection::new(callers_end)?,
        }));
    }
    inherited::replace_arguments(title);
    nix::unistd::setsid()?;
    nix::unistd::dup2_stdin(&null)?;
    *events = Events::new()?;
    signals::catch_interrupts()?;
    // Checks may still read such a descriptor, as `/dev/fd/63`, but no service may inherit it.
    let inherited = descriptors::from_caller();
    for &fd in &inherited {
        // SAFETY: the call takes only integers.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(Forked::Holder(HolderSide {
        inherited,
        link: LocalConnection::new(holders_end)?,
    }))
}

pub struct CallerSide {
    holder: Pid,
    link: LocalConnection,
}

impl CallerSide {
    /// Passes interrupts on to the holder. Gives 0 once released, or else the status that it ends with.
    pub fn wait(mut self, events: &mut Events) -> u32 {
        loop {
            let is_released = !self.link.receive().is_empty();
            if is_released && signals::interrupt().is_none() {
                return 0;
            }
            for received in signals::take() {
                let _ = children::send(self.holder, received.signal);
            }
            let mut ended = None;
            children::reap(|pid, exit| ended = ended.or((pid == self.holder).then_some(exit)));
            if let Some(exit) = ended {
                return exit.status();
            }
            events.wait(None);
        }
    }
}

pub struct HolderSide {
    link: LocalConnection,
    /// The caller's descriptors beyond the standard three, such as make's jobserver.
    inherited: Vec<RawFd>,
}

impl HolderSide {
    /// Call this after every sleep.
    pub fn has_caller_gone(&mut self) -> bool {
        self.link.receive();
        self.link.is_closed()
    }

    /// Lets go of all that is the caller's, and lets it exit. From now on stdout and stderr are `log`.
    pub fn release(self, log: &File) {
        // SAFETY: these calls take only integers, and nothing of ours owns these descriptors.
        unsafe {
            libc::dup2(log.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(log.as_raw_fd(), libc::STDERR_FILENO);
            self.inherited
                .into_iter()
                .for_each(|fd| _ = libc::close(fd));
        }
        self.link.send("released");
    }
}
