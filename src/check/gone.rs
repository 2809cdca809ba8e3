//! `--gone`.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::ValueHint;

use super::kind::{ProbeList, each};
use super::{Description, Probe, Watch, WatchFor};
use crate::model::{Finding, Source, Truth, words};
use crate::sys::files::is_absent;
use crate::values;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when nothing is at PATH, not even a dangling link
    #[arg(long, value_name = "PATH", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    gone: Vec<PathBuf>,
}

impl Options {
    pub(super) fn probes(&self) -> Result<Vec<ProbeList>> {
        each(&self.gone, |path| Ok(Gone(path.clone())))
    }
}

struct Gone(PathBuf);

impl Probe for Gone {
    fn describe(&self) -> Description {
        Description::new("gone", words::path(&self.0), Source::Files)
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        match fs::symlink_metadata(&self.0) {
            Ok(_) => Finding::new(Truth::Fails, "still there"),
            Err(error) if is_absent(&error) => Finding::new(Truth::Holds, "not there"),
            Err(error) => Finding::unknown(&error),
        }
    }

    fn watch(&mut self, watch: &mut Watch) {
        watch.path(&self.0, WatchFor::Existence);
    }
}
