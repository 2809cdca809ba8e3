//! The process that stands between smartdelay and one service.
//!
//! It adopts the service's orphans, so all that descends from the service is known to be its own,
//! daemons included. And it outlives smartdelay, so it can stop them even if that is killed.
//!
//! It shares a socket with smartdelay. Each order and each event is a line.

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
use super::{children, signals};
use crate::model::{Exit, Pid, words};
use crate::sys::streams::{CHUNK, STDIN};
use crate::sys::{ServiceEvent, ServiceLaunch, TreeEvent};

pub(super) const CATCH_UP: &str = "?";
pub(super) const STOP: &str = ".";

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
            self.tell(&[ServiceEvent::CannotStart(words::describe(&error))]);
        }
    }

    fn try_to_keep(&mut self) -> io::Result<()> {
        let launch = self.launch;
        let events = Events::new()?;
        signals::catch_interrupts()?;
        let orphans = children::adopt_orphans();
        let child = spawn::spawn(&shell(launch.script), launch.variables, [None, None, None])?;
        // The output then ends when the service lets go of it.
        nix::unistd::dup2_stdout(STDIN.0)?;
        nix::unistd::dup2_stderr(STDIN.0)?;
        let script = child.pid;
        let members = Members::new(script, HashSet::new(), orphans);
        let mut job = Job::new(child, members, launch.stop_signal, launch.kill_after);

        let mut had_children = true;
        let mut orphan_failure = None;
        let unread_output = loop {
            let has_order = events.wait_for([self.socket.as_fd()], None)[0];
            let mut news = Vec::new();
            let has_children = children::reap(|pid, exit| {
                if pid == script {
                    news.push(ServiceEvent::Exited(exit));
                } else if exit.status() != 0 {
                    orphan_failure = Some(exit);
                }
                job.note_end(pid, exit);
            });
            if std::mem::replace(&mut had_children, has_children) && !has_children {
                news.extend(orphan_failure.map(ServiceEvent::OrphanFailed));
                news.push(ServiceEvent::LastProcessEnded);
            }
            self.tell(&news);
            if !has_order {
                continue;
            }
            let mut order = [0; 2];
            match self.socket.read_exact(&mut order) {
                Ok(()) if order.starts_with(CATCH_UP.as_bytes()) => {
                    self.tell(&[ServiceEvent::CaughtUp])
                }
                Ok(()) => break None,
                Err(_) => break Some(launch.output.0),
            }
        };
        self.stop(job, unread_output, &events);
        Ok(())
    }

    /// If smartdelay has died, the keeper empties `unread_output`, which would block the clean-up.
    fn stop(&mut self, mut job: Job, mut unread_output: Option<&File>, events: &Events) {
        let mut child_ended = true;
        job.terminate();
        loop {
            children::reap(|pid, exit| job.note_end(pid, exit));
            job.tend(child_ended, false);
            for event in job.members.events.drain(..) {
                self.tell(&[ServiceEvent::Stopping(event)]);
            }
            if job.take_ending().is_some() {
                return;
            }
            let readable = events.wait_for(unread_output.map(File::as_fd), job.next_timeout());
            if let (Some(mut output), [true]) = (unread_output, &readable[..])
                && let Ok(0) = output.read(&mut vec![0; CHUNK])
            {
                unread_output = None;
            }
            child_ended = signals::take_child_ended();
        }
    }

    /// In one write, so that they are heard together.
    fn tell(&mut self, events: &[ServiceEvent]) {
        let line = |event: &ServiceEvent| match event {
            ServiceEvent::Exited(exit) => format!("exited {}\n", exit_text(*exit)),
            ServiceEvent::OrphanFailed(exit) => format!("orphan-failed {}\n", exit_text(*exit)),
            ServiceEvent::CannotStart(cause) => format!("cannot-start {cause}\n"),
            ServiceEvent::LastProcessEnded => "empty \n".into(),
            ServiceEvent::CaughtUp => "caught-up \n".into(),
            ServiceEvent::Stopping(TreeEvent::SignalSent(text)) => format!("signal {text}\n"),
            ServiceEvent::Stopping(TreeEvent::Warning(text)) => format!("warning {text}\n"),
            // The end of the socket tells that.
            ServiceEvent::Gone => String::new(),
        };
        let lines: String = events.iter().map(line).collect();
        let _ = self.socket.write_all(lines.as_bytes());
    }
}

/// Reads a line that [`Keeper::tell`] has written.
pub(super) fn parse_event(line: &str) -> Option<ServiceEvent> {
    Some(match line.split_once(' ')? {
        ("exited", exit) => ServiceEvent::Exited(parse_exit(exit)?),
        ("orphan-failed", exit) => ServiceEvent::OrphanFailed(parse_exit(exit)?),
        ("cannot-start", cause) => ServiceEvent::CannotStart(cause.into()),
        ("empty", _) => ServiceEvent::LastProcessEnded,
        ("caught-up", _) => ServiceEvent::CaughtUp,
        ("signal", text) => ServiceEvent::Stopping(TreeEvent::SignalSent(text.into())),
        ("warning", text) => ServiceEvent::Stopping(TreeEvent::Warning(text.into())),
        _ => return None,
    })
}

fn exit_text(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("code {code}"),
        Exit::Killed(signal) => format!("signal {}", signal.number),
    }
}

fn parse_exit(text: &str) -> Option<Exit> {
    match text.split_once(' ')? {
        ("code", code) => Some(Exit::Code(code.parse().ok()?)),
        ("signal", number) => Some(Exit::Killed(signals::from_number(number.parse().ok()?))),
        _ => None,
    }
}
