//! The options of a run, and what its checks would answer at any moment.

mod random;

use std::time::Duration;

use smartdelay::engine::Time;
use smartdelay::model::{CheckSpec, Limits, Mode, Need, Policy, Source, Truth};
use smartdelay::schedule::{Bounds, Curve, ScheduleSpec};

pub use self::random::*;

/// Nothing in a world changes after this.
pub const HORIZON: Duration = ms(8_000);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Debug)]
pub struct World {
    pub policy: Policy,
    pub schedule: ScheduleSpec,
    pub checks: Vec<Check>,
    /// `-T`, which the driver applies.
    pub attempt_timeout: Option<Duration>,
    /// How long a command or hook takes to stop once it is told to.
    pub stopping: Duration,
    pub hook_takes: Duration,
    /// Whether the system gives file events.
    pub has_events: bool,
    pub wakes: Vec<Time>,
    pub death: Option<Time>,
    pub signal: Option<Time>,
    /// Under `--share`: other runs keep it in line until then, unless it is urgent.
    pub in_line_until: Option<Time>,
    /// Its servers are those of services that it has started.
    pub has_services: bool,
    /// When a worker with `--drain` gets TERM, which it may get again. `signal` is then another one.
    pub drains: Vec<Time>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub source: Source,
    pub inverted: bool,
    /// Its group, if that is one of `--fail-if`.
    pub fail_if: Option<usize>,
    /// From each moment on. The first is at 0.
    pub timeline: Vec<(Time, State)>,
    /// How long an answer takes.
    pub takes: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Up,
    Down,
    /// A local port with no listener.
    Refusing,
    /// Down, with a `Retry-After`.
    Busy(Duration),
    /// The check cannot be made.
    Broken,
    /// A try that begins now is never answered.
    Hanging,
    /// A log's fatal line, a failure of the command that is not retried, or a server's reply that
    /// a `--fail-if` with no check of its own asks for.
    Fatal,
}

impl Check {
    /// Which entry of the timeline is in force.
    pub fn era(&self, moment: Time) -> usize {
        self.timeline.partition_point(|(from, _)| *from <= moment) - 1
    }

    pub fn state(&self, moment: Time) -> State {
        self.timeline[self.era(moment)].1
    }

    pub fn truth(&self, state: State) -> Truth {
        match state {
            State::Up => Truth::Holds,
            State::Fatal if self.source == Source::Files => Truth::Fatal,
            State::Down | State::Refusing | State::Busy(_) | State::Fatal => Truth::Fails,
            State::Broken | State::Hanging => Truth::Unknown,
        }
    }

    /// Worked out here, and not by the code under test.
    pub fn passes_in(&self, state: State) -> bool {
        match self.truth(state) {
            Truth::Holds => !self.inverted,
            Truth::Fails => self.inverted,
            Truth::Unknown | Truth::Fatal => false,
        }
    }

    /// From when it passes for good, and unchanged, if it ever does.
    pub fn settles_at(&self) -> Option<Time> {
        let &(from, state) = self.timeline.last()?;
        self.passes_in(state).then_some(from)
    }

    pub fn is_ever(&self, wanted: impl Fn(State) -> bool) -> bool {
        self.timeline.iter().any(|&(_, state)| wanted(state))
    }

    pub fn spec(&self) -> CheckSpec {
        CheckSpec {
            kind: "simulated",
            target: String::new(),
            source: self.source,
            inverted: self.inverted,
            fail_if: self.fail_if,
        }
    }
}

/// A wait for `checks` in which nothing else happens, and whose schedule makes one attempt an hour.
pub fn calm(checks: Vec<Check>) -> World {
    let hour = ms(3_600_000);
    World {
        policy: Policy {
            mode: Mode::Wait,
            limits: Limits {
                timeout: None,
                attempts: None,
                retry_for: None,
                outage: None,
                progress_is_free: false,
                drain: None,
                idle: None,
            },
            need: Need::All,
            stable: None,
            watch: true,
            hook: false,
        },
        schedule: ScheduleSpec {
            curve: Curve::Fixed,
            delay: hour,
            bounds: Bounds {
                min: hour,
                max: hour,
            },
            learned_max: hour,
            jitter: 0.0,
            seed: 0,
            is_worker: false,
            backpressure_limit: None,
        },
        checks,
        attempt_timeout: None,
        stopping: Duration::ZERO,
        hook_takes: Duration::ZERO,
        has_events: true,
        wakes: Vec::new(),
        death: None,
        signal: None,
        in_line_until: None,
        has_services: false,
        drains: Vec::new(),
    }
}
