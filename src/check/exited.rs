//! `--exited`.

use std::time::Instant;

use anyhow::Result;

use super::kind::{ProbeList, each};
use super::{Description, NextChange, Probe};
use crate::model::{Finding, Pid, Source, Truth};
use crate::sys::ProcessWatch;
use crate::values;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when that process has ended
    #[arg(long, value_name = "PID", allow_hyphen_values = true, value_parser = values::pid)]
    exited: Vec<Pid>,
}

impl Options {
    pub(super) fn probes(&self) -> Result<Vec<ProbeList>> {
        each(&self.exited, |&pid| {
            Ok(Exited {
                process: ProcessWatch::new(pid),
                has_ended: false,
            })
        })
    }
}

struct Exited {
    process: ProcessWatch,
    /// This is final, since another process may be given the same ID.
    has_ended: bool,
}

impl Probe for Exited {
    fn describe(&self) -> Description {
        Description::new("exited", self.process.pid.to_string(), Source::Processes)
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        self.has_ended = self.has_ended || self.process.is_gone();
        if self.has_ended {
            Finding::new(Truth::Holds, "has ended")
        } else {
            Finding::new(Truth::Fails, "still running")
        }
    }

    fn next_change(&self) -> NextChange {
        if self.has_ended {
            NextChange::Never
        } else if self.process.has_announced_end() {
            NextChange::Now
        } else {
            NextChange::Unknown
        }
    }
}
