//! `--share`: runs that are after the same resource take turns. The rule has no clock and no I/O.
//!
//! All that the runs share is a [`Board`]. A run's engine orders a [`Visit`] to it, to ask for a turn
//! or to report how an attempt went. Its driver locks the board, applies the visit, and passes on
//! the [`Reply`] and the calls to other runs.
//!
//! | file | decides |
//! |---|---|
//! | `pace.rs` | when the next turn opens |
//! | `line.rs` | whose turn that is, and when the others look again |
//! | `member.rs` | for one run: when to ask, when to go out of turn, and which of its failures count |
//!
//! Nothing is ever held or handed back. So a run that dies or hangs at any step is merely late.

mod board;
mod line;
mod member;
mod pace;

use std::sync::Arc;
use std::time::Duration;

pub use self::board::{Board, Visited};
pub(super) use self::member::{Limit, Member};

/// Tells the runs apart. Each draws its own at random.
pub type RunId = u64;

/// A moment on the clock that all runs share. It may jump, so none ever leaves the board.
pub type SharedTime = Duration;

#[derive(Clone, Debug, PartialEq)]
pub enum Visit {
    /// It gets exactly one [`Reply`].
    Ask(Ask),
    /// It gets none, and takes the run out of the line.
    Report(Report),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    /// From the last reply, if the run is in line already.
    pub ticket: Option<u64>,
    pub urgency: Urgency,
    /// It keeps failing while others succeed, so its attempt says nothing of the resource.
    pub has_own_trouble: bool,
    /// The first delays of the run's schedule. The last one stands for all that follow.
    pub delays: Arc<[Duration]>,
}

/// Whether a run starts out of turn, since it has reached a limit. `Retry-After` holds it even then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    InTurn,
    /// Its time is nearly up.
    Now,
    /// It is giving up, unless [`Tally::successes`] has moved on from this.
    NowIfStill {
        successes: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    Passed,
    Failed {
        /// [`Tally::setbacks`] when the turn was given.
        setbacks: u64,
        took: Duration,
        retry_after: Duration,
    },
    /// The run has left the line, or its attempt says nothing of the resource but this.
    Nothing {
        retry_after: Duration,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reply {
    /// `None` if it is the run's turn.
    pub place: Option<Place>,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub ticket: u64,
    /// When to ask again, unless the run is called sooner.
    pub come_back_in: Duration,
    /// What is left of a `Retry-After`.
    pub held_for: Duration,
}

/// How the crowd has fared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub successes: u64,
    /// The failures that counted. Attempts that were under way together count once.
    pub setbacks: u64,
    /// Those since the last success.
    pub setbacks_in_a_row: u64,
    /// How long the attempt of the last setback took.
    pub took: Duration,
    /// The latest `Retry-After` since the last success.
    pub retry_after: Duration,
}
