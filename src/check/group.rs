//! All that a check is made from: the settings of the run, and the options of its group.

#[cfg(feature = "http")]
use std::cell::OnceCell;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::CheckOptions;
use super::query::{Query, QueryLanguage};
#[cfg(feature = "http")]
use super::{http, tls};
use crate::model::words;
use crate::sys::threads;
use crate::text::{MatchCounter, Pattern};
use crate::values::PatternReader;

/// What the options of the run ask of the checks of every group.
#[derive(Default)]
#[cfg_attr(not(feature = "protocols"), allow(dead_code))]
pub struct Settings {
    pub stable: bool,
    pub patterns: PatternReader,
    pub stop_match: Option<Pattern>,
    /// `-T`, if it was given as a flag and is not 0.
    pub attempt_timeout: Option<Duration>,
    /// Reading a file that an option names must not outlast this.
    pub deadline: Option<Instant>,
    pub awaited: AwaitedFiles,
    /// Some group has services, which may make any file.
    pub run_has_services: bool,
    /// `-vv`
    pub evidence: bool,
}

impl Settings {
    /// It is asked on a thread, since the file system may hang.
    pub(super) fn exists(&self, path: &Path) -> io::Result<bool> {
        let path = path.to_owned();
        threads::within(self.deadline, move || path.exists())
    }
}

#[cfg_attr(not(feature = "http"), expect(dead_code))]
impl Settings {
    /// Whether a certificate's file may appear during the wait, and so need not be there yet.
    pub(super) fn may_appear(&self, path: &Path) -> bool {
        self.run_has_services || self.is_awaited(path)
    }

    /// Whether a check waits for this file.
    pub(super) fn is_awaited(&self, path: &Path) -> bool {
        self.awaited.0.contains(&absolute(path))
    }
}

/// The files that `--file` and `--for` wait for, in any group.
#[derive(Default)]
pub struct AwaitedFiles(BTreeSet<PathBuf>);

impl AwaitedFiles {
    pub fn of<'a>(groups: impl Iterator<Item = &'a CheckOptions>) -> Self {
        let mut files = BTreeSet::new();
        for options in groups {
            files.extend(options.file.file.iter().map(|path| absolute(path)));
            files.extend(options.target.files().map(|path| absolute(&path)));
        }
        Self(files)
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// What the rest of the command line means to one group.
#[derive(Default)]
pub struct GroupPlace<'a> {
    /// The group starts services of its own.
    pub has_services: bool,
    /// Its first `--glob` sets `SMARTDELAY_FILE`.
    pub names_file: bool,
    /// The options of each `--fail-if` that judges the replies to this group.
    pub fail_if_replies: Vec<&'a CheckOptions>,
}

/// One group, while its probes are made. What they share of TLS and HTTP is made once, since a file
/// that an option names may be a pipe.
pub(super) struct GroupContext<'a> {
    pub options: &'a CheckOptions,
    pub settings: &'a Settings,
    pub place: GroupPlace<'a>,
    uses_tls: Cell<bool>,
    /// Those of the checks that have taken `--query`.
    query_languages: RefCell<BTreeSet<QueryLanguage>>,
    #[cfg(feature = "http")]
    tls: OnceCell<tls::TlsSettings>,
    #[cfg(feature = "http")]
    http: OnceCell<http::ProbeFactory>,
}

impl<'a> GroupContext<'a> {
    pub fn new(options: &'a CheckOptions, settings: &'a Settings, place: GroupPlace<'a>) -> Self {
        Self {
            options,
            settings,
            place,
            uses_tls: Cell::new(false),
            query_languages: RefCell::default(),
            #[cfg(feature = "http")]
            tls: OnceCell::new(),
            #[cfg(feature = "http")]
            http: OnceCell::new(),
        }
    }

    /// The lines that a check with this pattern waits for.
    pub fn awaiting(&self, pattern: Pattern) -> MatchCounter {
        let count = self.options.shared.match_count.unwrap_or(1);
        MatchCounter::new(pattern, count, self.settings.evidence)
    }

    /// `--query`, if it was given, for a check whose server speaks `language`.
    pub fn query(&self, language: QueryLanguage) -> Result<Option<Query>> {
        let Some(text) = self.options.shared.query.first() else {
            return Ok(None);
        };
        self.query_languages.borrow_mut().insert(language);
        Query::new(text, language).map(Some)
    }

    pub fn uses_query(&self) -> bool {
        !self.query_languages.borrow().is_empty()
    }

    pub fn query_warning(&self) -> Option<String> {
        (self.query_languages.borrow().len() > 1).then(|| {
            "--query goes to servers of different kinds; put --next between them to give each its own".into()
        })
    }

    /// A missing file is older than any, so a pattern would let every file pass.
    pub fn newer_warning(&self) -> Option<String> {
        let mut others = self.options.shared.newer.iter();
        let is_missing = |path: &Path| matches!(self.settings.exists(path), Ok(false));
        let pattern =
            others.find(|path| words::has_wildcard(&path.to_string_lossy()) && is_missing(path))?;
        Some(format!(
            "--newer takes no wildcards, so {} counts as missing; repeat --newer for each file",
            words::path(pattern)
        ))
    }

    /// Whether some check has asked for the options of TLS.
    pub fn uses_tls(&self) -> bool {
        self.uses_tls.get()
    }

    #[cfg(not(feature = "http"))]
    pub fn warning(&self) -> Option<String> {
        None
    }
}

#[cfg(feature = "http")]
impl GroupContext<'_> {
    /// Comes before the checks, so that a fault in an option is not blamed on the first to use it.
    pub fn read_tls_and_http_options(&self) -> Result<()> {
        if self.options.tls.first_given().is_some() {
            self.read_tls()?;
        }
        if self.options.http.first_modifier().is_some() {
            self.http()?;
        }
        Ok(())
    }

    pub fn tls(&self) -> Result<&tls::TlsSettings> {
        self.uses_tls.set(true);
        self.read_tls()
    }

    fn read_tls(&self) -> Result<&tls::TlsSettings> {
        once(&self.tls, || {
            tls::TlsSettings::new(&self.options.tls, self.settings)
        })
    }

    pub fn http(&self) -> Result<&http::ProbeFactory> {
        once(&self.http, || http::ProbeFactory::new(self))
    }

    pub fn warning(&self) -> Option<String> {
        self.http.get()?.warning()
    }
}

#[cfg(feature = "http")]
fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
