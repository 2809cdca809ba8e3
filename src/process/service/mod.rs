//! A service: a script that runs in the background until it is stopped, with all that it has started.

mod keeper;
mod output;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::keeper::Keeper;
use self::output::OutputScan;
pub use self::output::{Listener, Outflow};
use crate::model::{Pid, Signal, Variables};
use crate::sys::channel::{self, Channel, unless_blocked};
use crate::sys::children::{self, Exit};
use crate::sys::{Interest, detach, signals, spawn};
use crate::text::{self, Clue, OpenLine, Pattern};

/// What the services of one group have in common.
pub struct ServiceConfig<'a> {
    pub variables: &'a Variables,
    pub stop_signal: Signal,
    /// The time from that signal to KILL.
    pub grace: Duration,
    /// With `-v`: what the lines that name the signals sent to a service begin with.
    pub log_prefix: Option<String>,
    pub listeners: &'a [Arc<Listener>],
    pub stop_match: Option<&'a Pattern>,
    pub outflow: &'a Arc<Outflow>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Kept,
    Stopping,
    /// The keeper has ended, and with it all of the service.
    Gone,
}

pub struct Service {
    keeper: Pid,
    state: State,
    orders: File,
    news: File,
    /// How the script itself ended, if it did before it was stopped. What it started may live on.
    pub exit: Option<Exit>,
    fatal_line: Arc<OnceLock<String>>,
    /// Why `--stop-match` may have missed a line.
    pub stop_clue: Arc<OnceLock<Clue>>,
}

impl Service {
    pub fn start(script: &OsStr, config: &ServiceConfig) -> io::Result<Self> {
        let (keepers_orders, orders) = channel::pipe()?;
        let (news, keepers_news) = channel::pipe()?;
        let (output, services_output) = channel::pipe()?;
        Channel::of(&news).set_nonblocking()?;
        let keeper = Keeper {
            argv: &spawn::shell(script),
            variables: config.variables,
            stop_signal: config.stop_signal,
            grace: config.grace,
            log_prefix: config.log_prefix.as_deref(),
            orders: &keepers_orders,
            news: &keepers_news,
            output: &output,
        };
        // If the keeper is killed, what it has adopted then comes to us, and is reaped.
        children::adopt_orphans();
        let kept = [&keepers_orders, &keepers_news, &output];
        let keeper = detach::detach(&services_output, &kept, || keeper.keep())?;

        let fatal_line = Arc::new(OnceLock::new());
        let stop_clue = Arc::new(OnceLock::new());
        let listeners = config
            .listeners
            .iter()
            .map(|listener| (listener.clone(), OpenLine::default()));
        let search = OutputScan {
            listeners: listeners.collect(),
            stop_match: config.stop_match.cloned().map(text::Search::new),
            stop_clue: stop_clue.clone(),
            fatal_line: fatal_line.clone(),
        };
        // On a failure here `orders` closes, and the keeper stops the service by itself.
        config.outflow.add(output, search)?;
        Ok(Self {
            keeper,
            state: State::Kept,
            orders,
            news,
            exit: None,
            fatal_line,
            stop_clue,
        })
    }

    pub fn stop(&mut self) {
        if self.state == State::Kept {
            self.state = State::Stopping;
            let _ = self.orders.write_all(&[0]);
        }
    }

    pub fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// The first line of its output that matched `--stop-match`.
    pub fn fatal_line(&self) -> Option<&str> {
        self.fatal_line.get().map(String::as_str)
    }

    pub fn interest(&self) -> Option<Interest> {
        (!self.is_gone()).then(|| Channel::of(&self.news).readable())
    }

    /// Gives the script's exit if it has just ended by itself. Call it after every wait.
    pub fn tend(&mut self) -> Option<Exit> {
        let had_ended = self.exit.is_some();
        let mut bytes = [0; 2];
        while !self.is_gone() {
            match unless_blocked(self.news.read(&mut bytes)) {
                Ok(None) => break,
                Ok(Some(2)) => self.exit = Some(Exit::from_bytes(bytes)),
                Ok(Some(_)) | Err(_) => self.end_keeper(),
            }
        }
        self.exit.filter(|_| !had_ended)
    }

    fn end_keeper(&mut self) {
        detach::kill_group_and_reap(self.keeper);
        if self.state == State::Kept {
            // Only KILL ends a keeper that was not told to stop, and the script died with it.
            self.exit.get_or_insert(Exit::Killed(signals::KILL));
        }
        self.state = State::Gone;
    }
}
