//! The process that stands between smartdelay and one service.
//!
//! It adopts the service's orphans, so all that descends from the service is known to be its own,
//! daemons included. And it outlives smartdelay, so it can stop them even if that is killed.
//!
//! It shares a socket with smartdelay. It takes an order as one byte, and tells each event as a line.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal::SIGCONT;

use super::events::Events;
use super::job::Job;
use super::members::Members;
use super::spawn::{self, shell};
use super::streams::CHUNK;
use super::{children, signals};
use crate::model::{CANNOT_RUN, Exit, Pid, words};
use crate::sys::{ServiceEvent, ServiceLaunch, TreeEvent};

pub(super) const CATCH_UP: u8 = b'?';
pub(super) const STOP: u8 = b'.';

pub(super) struct Keeper<'a> {
    pub launch: &'a ServiceLaunch<'a>,
    pub smartdelay: Pid,
    /// Its end means that smartdelay has died.
    pub socket: &'a UnixStream,
}

impl Keeper<'_> {
    /// Returns when all of the service is gone. Signals to the keeper itself have no effect.
    pub(super) fn keep(mut self) {
        // A script that put smartdelay in the background has left INT ignored, for the service too.
        signals::stop_ignoring(self.launch.stop_signal);
        // It shares the service's process group, so it is suspended whenever that is.
        spawn::signal_at_death_of(self.smartdelay, SIGCONT);
        if let Err(error) = self.try_to_keep() {
            let warning = format!("cannot start a service: {}", words::describe(&error));
            self.tell(&ServiceEvent::Stopping(TreeEvent::Warning(warning)));
            self.tell(&ServiceEvent::Exited(Exit::Code(CANNOT_RUN.into())));
        }
    }

    fn try_to_keep(&mut self) -> io::Result<()> {
        let launch = self.launch;
        let events = Events::new()?;
        signals::catch_interrupts()?;
        let orphans = children::adopt_orphans();
        let child = spawn::spawn(&shell(launch.script), launch.variables, [None, None, None])?;
        let script = child.pid;
        let members = Members::new(script, HashSet::new(), orphans);
        let mut job = Job::new(child, members, launch.stop_signal, launch.kill_after);

        let unread_output = loop {
            let has_order = events.wait_for([self.socket.as_fd()], None)[0];
            children::reap(|pid, exit| {
                if pid == script {
                    self.tell(&ServiceEvent::Exited(exit));
                }
                job.note_end(pid, exit);
            });
            match has_order.then(|| self.read_order()) {
                None => {}
                Some(Some(CATCH_UP)) => self.tell(&ServiceEvent::CaughtUp),
                Some(Some(_)) => break None,
                Some(None) => break Some(launch.output.0),
            }
        };
        self.stop(job, unread_output, &events);
        Ok(())
    }

    fn read_order(&mut self) -> Option<u8> {
        let mut order = [0];
        self.socket.read_exact(&mut order).ok()?;
        Some(order[0])
    }

    /// If smartdelay has died, the keeper empties `unread_output`, which would block the clean-up.
    fn stop(&mut self, mut job: Job, unread_output: Option<&File>, events: &Events) {
        let mut child_ended = true;
        job.terminate();
        loop {
            children::reap(|pid, exit| job.note_end(pid, exit));
            job.tend(child_ended, false);
            for event in job.members.events.drain(..) {
                self.tell(&ServiceEvent::Stopping(event));
            }
            if job.take_ending().is_some() {
                return;
            }
            let readable = events.wait_for(unread_output.map(File::as_fd), job.next_timeout());
            if let (Some(mut output), [true]) = (unread_output, &readable[..]) {
                let _ = output.read(&mut vec![0; CHUNK]);
            }
            child_ended = signals::take_child_ended();
        }
    }

    fn tell(&mut self, event: &ServiceEvent) {
        let line = match event {
            ServiceEvent::Exited(Exit::Code(code)) => format!("exited {code}\n"),
            ServiceEvent::Exited(Exit::Killed(signal)) => format!("killed {}\n", signal.number),
            ServiceEvent::CaughtUp => "caught-up \n".into(),
            ServiceEvent::Stopping(TreeEvent::SignalSent(text)) => format!("signal {text}\n"),
            ServiceEvent::Stopping(TreeEvent::Warning(text)) => format!("warning {text}\n"),
            // The end of the socket tells that.
            ServiceEvent::Gone => return,
        };
        let _ = self.socket.write_all(line.as_bytes());
    }
}

/// Reads a line that [`Keeper::tell`] has written.
pub(super) fn parse_event(line: &str) -> Option<ServiceEvent> {
    Some(match line.trim_end_matches('\n').split_once(' ')? {
        ("exited", code) => ServiceEvent::Exited(Exit::Code(code.parse().ok()?)),
        ("killed", number) => {
            ServiceEvent::Exited(Exit::Killed(signals::from_number(number.parse().ok()?)))
        }
        ("caught-up", _) => ServiceEvent::CaughtUp,
        ("signal", text) => ServiceEvent::Stopping(TreeEvent::SignalSent(text.into())),
        ("warning", text) => ServiceEvent::Stopping(TreeEvent::Warning(text.into())),
        _ => return None,
    })
}
