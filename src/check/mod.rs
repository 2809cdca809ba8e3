//! The kinds of check: a file for each, with its options, their parsing, and its probe.
//!
//! To add a kind, write its file and name it in [`KINDS`]. The command is apart from the others,
//! since it runs as a process and not on a thread.

pub mod command;
mod file;
#[cfg(feature = "protocols")]
pub mod fuzzing;
mod glob;
mod gone;
mod group;
mod http;
mod kind;
mod limit;
mod log;
#[cfg(feature = "protocols")]
mod protocol;
mod says;
mod target;
mod tcp;
mod tls;
mod unix;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use kind::{Options, Settings, build, first_flag};
pub use limit::try_within;
pub use target::awaited_files;
pub use watch::{Watch, WatchFor};

use self::kind::{Entry, entry};
use crate::model::{Finding, Source};
use crate::process::service::Listener;
use crate::sys::Interest;

/// In the order of `--help`.
const KINDS: &[Entry] = &[
    entry::<file::Options>(),
    entry::<glob::Options>(),
    entry::<gone::Options>(),
    entry::<log::Options>(),
    entry::<says::Options>(),
    entry::<tcp::Options>(),
    entry::<unix::Options>(),
    target::ENTRY,
    http::ENTRY,
];

/// A moment in a run with `--start` that a check may have to know of.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// No service has started yet.
    RunStarts,
    /// The services of the check's group are about to.
    GroupStarts,
    /// They will not, since their servers answer already.
    GroupIsReused,
}

/// One check, ready to be tried again and again. It has one try under way at a time.
pub trait Probe: Send {
    /// Such as "file", for messages and the report.
    fn kind(&self) -> &'static str;

    /// What is checked, safe to show.
    fn target(&self) -> String;

    fn source(&self) -> Source;

    /// The one file that it looks at, which `--report` must not overwrite.
    fn file(&self) -> Option<&Path> {
        None
    }

    /// How long a try takes by design, which the default `-T` must leave room for.
    fn least_time(&self) -> Duration {
        Duration::ZERO
    }

    /// Runs on a thread, before the first probe.
    fn prepare(&mut self, _: Moment) {}

    /// What it wants to hear from the services of its group.
    fn listener(&self) -> Option<Arc<Listener>> {
        None
    }

    /// Whether it knows by itself that its answer has changed. That counts as a file event.
    fn has_news(&self) -> bool {
        false
    }

    /// Gives the answer if that takes no waiting, which saves handing the try to a thread. This
    /// runs on the driver's own thread, so it must not block or touch the file system.
    fn probe_at_once(&mut self) -> Option<Finding> {
        None
    }

    /// Tries the check, on a thread, when [`Self::probe_at_once`] had no answer. It should return
    /// by `until`. If it does not, the try counts as timed out and the next waits for it.
    fn probe(&mut self, until: Option<Instant>) -> Finding;

    /// Watches whatever could change the answer. Runs on the thread, just before a probe.
    fn watch(&mut self, _: &mut Watch) {}

    /// Whether its answer is final, so that no event concerns it any more.
    fn is_decided(&self) -> bool {
        false
    }

    /// A pipe that the last try left empty. More in it counts as a file event.
    fn pipe(&self) -> Option<Interest> {
        None
    }

    /// What to say of a try that had to be cut, if there is more to say than why it was.
    fn unfinished(&self) -> Option<&'static str> {
        None
    }
}
