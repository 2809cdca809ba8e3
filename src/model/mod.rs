//! The words that all the other folders share. Nothing here imports any of them.

mod finding;
mod outcome;
mod policy;
mod system;
pub mod words;

pub use finding::{Again, Cut, Finding, Reason, Truth};
pub use outcome::{CANNOT_RUN, FAILED, NOT_FOUND, OWN_ERROR, Outcome, TIMED_OUT};
pub use policy::{CheckSpec, Limits, Mode, Need, Policy, Source};
pub use system::{Pid, Signal};
