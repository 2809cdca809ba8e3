//! What a run has to tell as it goes. The report decides the words, and whether to say them.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    AttemptPassed {
        number: u64,
    },
    AttemptFailed {
        number: u64,
        /// What the schedule gave.
        scheduled: Duration,
        /// What became of that, given `Retry-After` and the deadline. `None` if no attempt fits.
        next: Option<Duration>,
    },
    /// We are between attempts, and the checks' reasons may have changed.
    Waiting {
        /// When the next is due, counted from the start of the run. `None` if no other fits.
        next_attempt: Option<Duration>,
    },
    /// Under `--share`: the next attempt is due, but it is not our turn.
    JoinedLine {
        /// What is left of a `Retry-After` that some run has seen.
        held_for: Duration,
    },
    /// The checks pass, and must go on doing so.
    Holding {
        stable: Duration,
    },
    /// A worker has been told to end, and gives its job this long to finish.
    Draining {
        limit: Duration,
    },
    /// A worker's run did some work.
    Worked {
        number: u64,
        amount: u64,
    },
    /// A worker's run found no work, or `failed`.
    RoundEnded {
        number: u64,
        failed: bool,
        scheduled: Duration,
    },
}

/// A moment in a run with `--start` that a check may have to know of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// No service has started yet.
    RunStarts,
    /// The services of the check's group are about to.
    GroupStarts,
    /// They will not, since their servers answer already. No line is to be expected from them.
    GroupIsReused,
    /// An earlier `--detach` has started the stage's services and waited for the same checks. So the
    /// lines have come, and no file is too old.
    StageIsJoined,
}
