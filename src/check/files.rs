//! `--file` and `--gone`, and what `--non-empty`, `--fresh` and `--stable` ask of a file.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{Answer, Finding, Probe, Truth, Watch, unknown};
use crate::report::words;

#[derive(Clone, Copy)]
pub(super) struct Wants {
    pub non_empty: bool,
    pub fresh: bool,
    pub stable: bool,
}

impl Wants {
    /// Whether a write to a file can change the answer.
    pub(super) fn contents(self) -> bool {
        self.non_empty || self.fresh || self.stable
    }

    /// `before` is what was at `path` when we started.
    pub(super) fn judge(self, path: &Path, file: &Metadata, before: Option<Stamp>) -> Finding {
        let stamp = Stamp::of(file);
        let is_empty = || match file.is_dir() {
            true => fs::read_dir(path).map(|mut entries| entries.next().is_none()),
            false => Ok(file.len() == 0),
        };
        let finding = match self.non_empty.then(is_empty) {
            _ if before == Some(stamp) => Finding::new(Truth::Fails, "unchanged since the start"),
            Some(Ok(true)) => Finding::new(Truth::Fails, "empty"),
            Some(Err(error)) => unknown(&error),
            Some(Ok(false)) | None => Finding::new(Truth::Holds, "exists"),
        };
        let mut hasher = DefaultHasher::new();
        stamp.hash(&mut hasher);
        Finding {
            stamp: hasher.finish(),
            size: file.len(),
            ..finding
        }
    }
}

/// What tells one state of a file from another. Never compared with the clock, which a server may not share.
#[derive(Clone, Copy, Hash, PartialEq)]
pub(super) struct Stamp {
    pub id: (u64, u64),
    pub size: u64,
    pub modified: (i64, i64),
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            id: (file.dev(), file.ino()),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }

    pub(super) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Why a path could not be opened or looked at.
pub(super) fn missing(error: &io::Error) -> Finding {
    if is_absent(error) {
        Finding::new(Truth::Fails, "not found")
    } else {
        unknown(error)
    }
}

/// Whether two paths name one file, or will once it exists.
pub fn same_file(one: &Path, other: &Path) -> bool {
    match (Stamp::at(one), Stamp::at(other)) {
        (Some(one), Some(other)) => one.id == other.id,
        _ => std::path::absolute(one).ok() == std::path::absolute(other).ok(),
    }
}

pub(super) struct Exists {
    path: PathBuf,
    wants: Wants,
    before: Option<Stamp>,
}

impl Exists {
    pub(super) fn new(path: &Path, wants: Wants) -> Self {
        Self {
            path: path.into(),
            wants,
            before: None,
        }
    }
}

impl Probe for Exists {
    fn kind(&self) -> &'static str {
        "file"
    }

    fn target(&self) -> String {
        words::path(&self.path)
    }

    fn begin(&mut self) {
        self.before = self.wants.fresh.then(|| Stamp::at(&self.path)).flatten();
    }

    fn probe(&mut self, _: Option<Instant>) -> Answer {
        Answer::Now(match fs::metadata(&self.path) {
            Ok(file) => self.wants.judge(&self.path, &file, self.before),
            Err(error) => missing(&error),
        })
    }

    fn watch(&self, watch: &mut Watch) {
        watch.path(&self.path, self.wants.contents());
    }
}

pub(super) struct Gone(pub PathBuf);

impl Probe for Gone {
    fn kind(&self) -> &'static str {
        "gone"
    }

    fn target(&self) -> String {
        words::path(&self.0)
    }

    fn probe(&mut self, _: Option<Instant>) -> Answer {
        Answer::Now(match fs::symlink_metadata(&self.0) {
            Ok(_) => Finding::new(Truth::Fails, "still there"),
            Err(error) if is_absent(&error) => Finding::new(Truth::Holds, "not there"),
            Err(error) => unknown(&error),
        })
    }

    fn watch(&self, watch: &mut Watch) {
        watch.path(&self.0, false);
    }
}
