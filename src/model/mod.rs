//! The words that all the other folders share. Nothing here imports any of them.

mod event;
mod finding;
pub mod millis;
mod outcome;
mod policy;
mod record;
pub mod secrets;
mod status;
mod system;
mod verdict;
pub mod words;

pub use event::{Event, Moment};
pub use finding::{Again, CONNECTION_REFUSED, Cut, Export, Finding, Reason, Truth, WorkResult};
pub use outcome::{CANNOT_RUN, FAILED, NOT_FOUND, OWN_ERROR, Outcome, TIMED_OUT};
pub use policy::{CheckSpec, Cost, Limits, Mode, Need, OnCrash, Policy, Source};
pub use record::{
    AdoptedRecord, AttemptRecord, CommandRecord, Crash, Record, ServiceRecord, WorkTotals,
};
pub use status::{CheckStatus, MOST_CHECKS_NAMED, describe_pending};
pub use system::{Exit, Pid, Signal, Variables};
pub use verdict::Verdict;
