//! The process that stands between smartdelay and one service.
//!
//! It adopts the service's orphans, so all that descends from the service is known to be its own,
//! daemons included. And it outlives smartdelay, so it can stop them even if that is killed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use crate::model::{CANNOT_RUN, Signal, Variables, words};
use crate::process::job::Job;
use crate::process::tree::{OtherOwners, Tree};
use crate::sys::channel::{CHUNK, Channel, STDERR, unless_blocked};
use crate::sys::children::{self, Exit};
use crate::sys::spawn::spawn;
use crate::sys::{Poller, signals};

pub(super) struct Keeper<'a> {
    pub argv: &'a [OsString],
    pub variables: &'a Variables,
    pub stop_signal: Signal,
    pub grace: Duration,
    pub log_prefix: Option<&'a str>,
    /// A byte in here is the order to stop. Its end means that smartdelay has died.
    pub orders: &'a File,
    /// Takes two bytes, [`Exit::to_bytes`], if the service's own process ends before it is stopped.
    pub news: &'a File,
    /// The reading end of the service's output.
    pub output: &'a File,
}

impl Keeper<'_> {
    /// Returns when all of the service is gone. Signals to the keeper itself have no effect.
    pub(super) fn keep(mut self) {
        // A script that put smartdelay in the background has left INT ignored, for the service too.
        signals::stop_ignoring(self.stop_signal);
        if let Err(error) = self.try_to_keep() {
            warn(&format!(
                "cannot start a service: {}",
                words::describe(&error)
            ));
            let _ = self.news.write_all(&Exit::Code(CANNOT_RUN).to_bytes());
        }
    }

    fn try_to_keep(&mut self) -> io::Result<()> {
        let mut poller = Poller::new()?;
        let orphans = children::adopt_orphans();
        let child = spawn(self.argv, self.variables, [None, None, None])?;
        let pid = child.pid;
        let tree = Tree::new(pid, HashSet::new(), orphans);
        let mut job = Job::new(child, tree, self.stop_signal, self.grace);

        let orders = Channel::of(self.orders).readable();
        while !orders.is_ready() {
            poller.wait(vec![orders], None);
            children::reap(|ended, exit| {
                if ended == pid {
                    let _ = self.news.write_all(&exit.to_bytes());
                }
                job.note_end(ended, exit);
            });
        }
        let is_alone = !matches!(self.orders.read(&mut [0]), Ok(1));
        self.stop(job, is_alone, &mut poller);
        Ok(())
    }

    /// If the keeper `is_alone`, it reads the service's output, which would otherwise block its clean-up.
    fn stop(&mut self, mut job: Job, is_alone: bool, poller: &mut Poller) {
        let other_owners = OtherOwners::default();
        let mut warnings = Vec::new();
        let mut child_ended = true;
        job.terminate(&other_owners);
        loop {
            children::reap(|ended, exit| job.note_end(ended, exit));
            job.tend(child_ended, false, &other_owners, &mut warnings);
            for sent in job.tree.take_sent() {
                if let Some(prefix) = self.log_prefix {
                    let _ = STDERR.try_write(format!("{prefix} {sent}\n").as_bytes());
                }
            }
            if job.take_ending().is_some() {
                break;
            }
            let output = is_alone.then(|| Channel::of(self.output).readable());
            if poller
                .wait(output.into_iter().collect(), job.next_timeout())
                .has(output)
            {
                let _ = unless_blocked(self.output.read(&mut vec![0; CHUNK]));
            }
            child_ended = children::take_news();
        }
        warnings.iter().for_each(|text| warn(text));
    }
}

/// The keeper's stderr is the service's output.
fn warn(text: &str) {
    let _ = STDERR.try_write(format!("smartdelay: warning: {text}\n").as_bytes());
}
