//! `--says`.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::group::GroupContext;
use super::kind::{ProbeList, each};
use super::{Description, NextChange, Probe};
use crate::model::{Finding, Moment, Source, Truth};
use crate::process::Listener;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass once a line of the output of the group's services has matched
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    #[arg(conflicts_with = "invert")]
    says: Vec<OsString>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        each(&self.says, |text| {
            let pattern = group.settings.patterns.read("--says", text)?;
            let target = pattern.to_string();
            let awaited = group.awaiting(pattern);
            Ok(Says {
                target,
                goal: awaited.goal(),
                listener: Arc::new(Listener::new(awaited)),
                has_passed: false,
            })
        })
    }
}

struct Says {
    target: String,
    goal: String,
    listener: Arc<Listener>,
    has_passed: bool,
}

impl Probe for Says {
    fn describe(&self) -> Description {
        Description {
            listener: Some(self.listener.clone()),
            awaited_lines: Some(self.goal.clone()),
            ..Description::new("says", self.target.clone(), Source::ServiceOutput)
        }
    }

    fn prepare(&mut self, moment: Moment) {
        if matches!(moment, Moment::GroupIsReused | Moment::StageIsJoined) {
            self.listener.waive();
        }
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        let finding = self.listener.finding();
        self.has_passed = finding.truth == Truth::Holds;
        finding
    }

    fn next_change(&self) -> NextChange {
        if self.has_passed {
            NextChange::Never
        } else if self.listener.is_complete() {
            NextChange::Now
        } else {
            NextChange::Unknown
        }
    }
}
