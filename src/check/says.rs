//! `--says`.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::kind::{Kind, Probes, each};
use super::{Moment, Probe, Settings};
use crate::model::{Finding, Source, Truth};
use crate::process::service::Listener;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Pass once a line of the output of the group's services has matched
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    #[arg(conflicts_with = "invert")]
    says: Vec<OsString>,
}

impl Kind for Options {
    const OPTION: &str = "says";
    const MODIFIERS: &[&str] = &["match_count"];

    fn probes(self, settings: &Settings) -> Result<Probes> {
        each(self.says, |text| {
            let pattern = settings.patterns.read("--says", &text)?;
            Ok(Says {
                target: pattern.to_string(),
                listener: Arc::new(Listener::new(settings.awaiting(pattern))),
                has_passed: false,
            })
        })
    }
}

struct Says {
    target: String,
    listener: Arc<Listener>,
    has_passed: bool,
}

impl Probe for Says {
    fn kind(&self) -> &'static str {
        "says"
    }

    fn target(&self) -> String {
        self.target.clone()
    }

    /// Like a log, it costs no one anything to ask.
    fn source(&self) -> Source {
        Source::Files
    }

    fn listener(&self) -> Option<Arc<Listener>> {
        Some(self.listener.clone())
    }

    fn prepare(&mut self, moment: Moment) {
        if moment == Moment::GroupIsReused {
            self.listener.waive();
        }
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        let finding = self.listener.finding();
        self.has_passed = finding.truth == Truth::Holds;
        finding
    }

    fn has_news(&self) -> bool {
        !self.has_passed && self.listener.is_complete()
    }
}
