//! File events, sorted by who asked. Linux gives them, and elsewhere they come from polling. Where
//! the system has run out of them, watching does nothing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;

pub use super::platform::Watcher;

/// What an event means to the one who watches.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Change {
    /// It may be worth another look.
    Hint,
    /// A path that it cares about has come or gone, whatever a look would find by now.
    CameOrWent,
}

/// The most that has happened to each owner of a watch.
pub type Changes = BTreeMap<usize, Change>;

/// What an entry of a folder is to the one who watches it.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum EntryRole {
    /// Its events are only hints.
    Detail,
    /// A folder on the way. If that is moved, what is in it comes or goes. If it is made or
    /// removed, it is empty.
    Way,
    /// The path that is cared about, or a link on the way.
    Target,
}

/// Given an entry's name and whether it is a folder, gives its role, if it has one.
pub type Filter = Arc<dyn Fn(&OsStr, bool) -> Option<EntryRole> + Send + Sync>;

/// What to watch at a path.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// This entry of a folder comes, goes or changes its attributes.
    Entry(&'a OsStr, EntryRole),
    /// An entry that the filter accepts does.
    Entries(&'a Filter),
    /// That, or such an entry or the path itself is written to.
    Contents(&'a Filter),
}
