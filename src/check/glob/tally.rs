//! What the matches of one try add up to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use super::old_matches::OldMatches;
use super::walk::Visit;
use crate::check::closed::ClosedFilter;
use crate::check::file::Demands;
use crate::model::{Finding, Truth};
use crate::sys::files::Metadata;

pub(super) struct MatchTally {
    needed: usize,
    /// By name, as bytes. A pattern may reach one path in two ways, and it counts once.
    passing: BTreeMap<OsString, Metadata>,
    /// Why a match did not pass. One that could not be judged is preferred, since it may pass.
    fault: Option<Finding>,
    stamp: u64,
}

impl MatchTally {
    pub(super) fn new(needed: usize) -> Self {
        Self {
            needed,
            passing: BTreeMap::new(),
            fault: None,
            stamp: 0,
        }
    }

    pub(super) fn note(&mut self, visit: Visit, demands: &Demands, at_start: &OldMatches) {
        let (path, file) = match visit {
            Visit::Match(path, file) => (path, file),
            Visit::Trouble(_, error) => return self.note_fault(Finding::unknown(&error)),
            _ => return,
        };
        let finding = demands.judge(path, file, at_start.stamp(path, file));
        self.stamp = self.stamp.wrapping_add(finding.stamp);
        if finding.truth != Truth::Holds {
            return self.note_fault(finding);
        }
        self.passing.insert(path.into(), file.clone());
        // Unless --closed is still to rule some out, more would only take memory.
        if self.count() > self.needed && demands.closed.is_none() {
            self.passing.pop_last();
        }
    }

    fn note_fault(&mut self, fault: Finding) {
        if self
            .fault
            .as_ref()
            .is_none_or(|earlier| earlier.truth == Truth::Fails)
        {
            self.fault = Some(fault);
        }
    }

    pub(super) fn count(&self) -> usize {
        self.passing.len()
    }

    pub(super) fn has_enough(&self) -> bool {
        self.count() >= self.needed
    }

    pub(super) fn first(&self) -> Option<&Path> {
        self.passing.keys().next().map(Path::new)
    }

    pub(super) fn conclude(&mut self, closed: Option<&mut ClosedFilter>) -> Finding {
        if let Some(closed) = closed.filter(|_| self.has_enough()) {
            let passing = std::mem::take(&mut self.passing).into_iter();
            let mut files = passing.map(|(path, file)| (path.into(), file)).collect();
            if let Some(fault) = closed.apply(&mut files, self.needed) {
                self.note_fault(fault);
            }
            self.passing = files
                .into_iter()
                .map(|(path, file)| (path.into(), file))
                .collect();
        }
        let counted = format!("{} of {} matches", self.count(), self.needed);
        let finding = match (self.fault.take(), self.needed) {
            (_, 1) if self.has_enough() => Finding::new(Truth::Holds, "exists"),
            (_, needed) if self.has_enough() => {
                Finding::new(Truth::Holds, format!("at least {needed} matches"))
            }
            (None, 1) => Finding::new(Truth::Fails, "no match"),
            (None, _) => Finding::new(Truth::Fails, counted),
            (Some(fault), 1) => fault,
            (Some(fault), _) => Finding::new(
                fault.truth,
                format!("{counted} (not counted: {})", fault.reason),
            ),
        };
        Finding {
            stamp: self.stamp,
            ..finding
        }
    }
}
