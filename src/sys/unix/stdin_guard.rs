//! Keeps the command's input open for a moment longer than we live.
//!
//! When we are killed, Linux closes our files first and kills our children second. In between, the
//! command could see its input end, and take a part of it for the whole. A child that holds the pipe
//! too is killed together with the command, and so lets go of it only afterwards.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use super::{children, descriptors, inherited, spawn};
use crate::model::Pid;

/// It lets go when this is dropped.
pub struct StdinGuard(pub Pid);

impl StdinGuard {
    /// `None` where children do not die with us, or no process is to be had.
    pub fn of(pipe: &File) -> Option<Self> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        let parent = children::our_pid();
        // The guard keeps this mask, so that a signal to our group does not end it.
        let mask = SigSet::all()
            .thread_swap_mask(SigmaskHow::SIG_SETMASK)
            .ok()?;
        // SAFETY: the child never returns, and makes only calls that are safe after a fork.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            inherited::replace_arguments("smartdelay: stdin");
            // A sandbox may refuse, and the guard must then not outlive us.
            // SAFETY: this is the child, and these calls take only integers.
            unsafe {
                libc::dup2(pipe.as_raw_fd(), 0);
                descriptors::close_all_but(&[0]);
                if spawn::signal_at_death_of(parent, Signal::SIGKILL) {
                    libc::pause();
                }
                libc::_exit(0);
            }
        }
        let _ = mask.thread_set_mask();
        (pid > 0).then_some(Self(Pid(pid)))
    }
}

impl Drop for StdinGuard {
    fn drop(&mut self) {
        children::kill_and_reap(self.0);
    }
}
