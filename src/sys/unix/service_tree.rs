//! A service and all that it has started, as smartdelay sees it through its [keeper](super::keeper).

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::events::Subscription;
use super::keeper::{self, Keeper};
use super::{children, detach, signals};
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
    subscription: Subscription,
    socket: BufReader<UnixStream>,
    /// As much of the keeper's next line as has come.
    line: String,
    resume_at: Option<Instant>,
}

impl ServiceTree {
    pub fn spawn(launch: &ServiceLaunch) -> io::Result<Self> {
        let (socket, keepers_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let keeper = Keeper {
            launch,
            smartdelay: children::our_pid(),
            socket: &keepers_socket,
        };
        // If the keeper is killed, what it has adopted then comes to us, and is reaped.
        children::adopt_orphans();
        let (reader, writer) = &launch.output;
        let kept = [keepers_socket.as_fd(), reader.as_fd()];
        Ok(Self {
            keeper: detach::detach("smartdelay: keeper", writer, &kept, || keeper.keep())?,
            state: State::Running,
            subscription: Subscription::new(&socket),
            socket: BufReader::new(socket),
            line: String::new(),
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

    fn order(&mut self, order: u8) {
        if self.state != State::Gone {
            let _ = self.socket.get_ref().write_all(&[order]);
            self.resume_keeper();
        }
    }

    fn resume_keeper(&mut self) {
        children::resume(self.keeper);
        self.resume_at = Some(Instant::now() + RESUME_EVERY);
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.resume_at
    }

    /// Tells what has happened. Call it after every wait.
    pub fn tend(&mut self) -> Vec<ServiceEvent> {
        let mut events = Vec::new();
        if self.state != State::Gone && self.subscription.has_fired() {
            match self.read_events(&mut events) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.subscription.take_fired();
                }
                _ => self.end_keeper(&mut events),
            }
        }
        if is_past(self.resume_at) {
            self.resume_keeper();
        }
        events
    }

    /// Returns without an error at the end of the socket.
    fn read_events(&mut self, events: &mut Vec<ServiceEvent>) -> io::Result<()> {
        while self.socket.read_line(&mut self.line)? > 0 {
            let event = keeper::parse_event(&std::mem::take(&mut self.line));
            match (&event, self.state) {
                (Some(ServiceEvent::Exited(_)), State::Running) => self.state = State::Exited,
                (Some(ServiceEvent::CaughtUp), State::Running | State::Exited) => {
                    self.resume_at = None;
                }
                _ => {}
            }
            events.extend(event);
        }
        Ok(())
    }

    fn end_keeper(&mut self, events: &mut Vec<ServiceEvent>) {
        detach::kill_group_and_reap(self.keeper);
        if self.state == State::Running {
            // Only KILL ends a keeper that was not told to stop, and the script died with it.
            events.push(ServiceEvent::Exited(Exit::Killed(signals::KILL)));
        }
        events.push(ServiceEvent::Gone);
        self.state = State::Gone;
        self.resume_at = None;
    }
}
