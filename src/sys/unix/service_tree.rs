//! A service and all that it has started, as smartdelay sees it through its [keeper](super::keeper).

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::keeper::{self, Keeper};
use super::local::LocalConnection;
use super::{children, members, own_session, processes, signals};
use crate::model::{Exit, Pid};
use crate::sys::{ServiceEvent, ServiceLaunch, is_past};

/// While the keeper owes an answer it is resumed this often, in case it has been suspended.
const RESUME_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// The script has ended by itself.
    Exited,
    Stopping,
    Gone,
}

/// If this is dropped, or smartdelay dies, the service is stopped.
pub struct ServiceTree {
    keeper: Pid,
    state: State,
    connection: LocalConnection,
    resume_at: Option<Instant>,
}

impl ServiceTree {
    pub fn spawn(launch: &ServiceLaunch) -> io::Result<Self> {
        let (socket, keepers_socket) = UnixStream::pair()?;
        let keeper = Keeper {
            launch,
            smartdelay: children::our_pid(),
            socket: &keepers_socket,
        };
        // If the keeper is killed, what it has adopted then comes to us, and is reaped.
        children::adopt_orphans();
        let (reader, writer) = launch.output;
        let kept = [keepers_socket.as_fd(), reader.as_fd()];
        Ok(Self {
            connection: LocalConnection::new(socket)?,
            keeper: own_session::fork("smartdelay: keeper", writer, &kept, || keeper.keep())?,
            state: State::Running,
            resume_at: None,
        })
    }

    /// Asks for [`ServiceEvent::CaughtUp`], which comes after the events of all that has happened so far.
    pub fn catch_up(&mut self) {
        self.order(keeper::CATCH_UP);
    }

    /// Makes all of it end soon, with KILL if need be.
    pub fn stop(&mut self) {
        if matches!(self.state, State::Running | State::Exited) {
            self.state = State::Stopping;
            self.order(keeper::STOP);
        }
    }

    fn order(&mut self, order: &str) {
        if self.state != State::Gone {
            self.connection.send(order);
            self.resume_keeper();
        }
    }

    fn resume_keeper(&mut self) {
        children::resume(self.keeper);
        self.resume_at = Some(Instant::now() + RESUME_EVERY);
    }

    /// Its processes, parents first, each with its command line where that can be had.
    pub fn processes(&self) -> Vec<(Pid, Option<String>)> {
        let members = members::descendants_of(self.keeper, &[]).into_iter();
        let live = members.filter(|process| !process.zombie && self.state != State::Gone);
        live.map(|process| (process.pid, processes::command_line(process.pid)))
            .collect()
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.resume_at
    }

    /// Tells what has happened. Call it after every sleep.
    pub fn tend(&mut self) -> Vec<ServiceEvent> {
        let lines = self.connection.receive();
        let parsed = lines.iter().filter_map(|line| keeper::parse_event(line));
        let mut events: Vec<_> = parsed.collect();
        for event in &events {
            match (event, self.state) {
                (ServiceEvent::Exited(_), State::Running) => self.state = State::Exited,
                (ServiceEvent::CaughtUp, State::Running | State::Exited) => self.resume_at = None,
                _ => {}
            }
        }
        if self.connection.is_closed() && self.state != State::Gone {
            self.end_keeper(&mut events);
        }
        if is_past(self.resume_at) {
            self.resume_keeper();
        }
        events
    }

    fn end_keeper(&mut self, events: &mut Vec<ServiceEvent>) {
        own_session::kill_group_and_reap(self.keeper);
        // Only KILL ends a keeper that was not told to stop, and the service has died with it.
        if self.state == State::Running {
            events.push(ServiceEvent::Exited(Exit::Killed(signals::KILL)));
        }
        if self.state != State::Stopping {
            events.push(ServiceEvent::LastProcessEnded);
        }
        events.push(ServiceEvent::Gone);
        self.state = State::Gone;
        self.resume_at = None;
    }
}
