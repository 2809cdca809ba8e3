//! What `--triage` makes of a run. The user's own rules have decided first.

use std::path::Path;

use super::judge::CommandRun;
use crate::model::{Cut, Verdict};
use crate::sys::Ending;
use crate::triage::{self, Diagnosis, Failure};

impl CommandRun<'_> {
    /// Whether its status of 0 hides that `apt-get update` has failed.
    pub(super) fn is_failed_apt_update(&self) -> bool {
        let is_ours_to_judge = self.rules.triage && self.rules.success_on.is_none();
        is_ours_to_judge && triage::is_failed_apt_update(&self.as_failure())
    }

    /// For a run that has failed, and that no rule has stopped.
    pub(super) fn diagnosis(&self) -> Option<Diagnosis> {
        let has_an_ending_of_its_own = matches!(
            self.ending,
            Ending::Exited(_)
                | Ending::Stopped {
                    cut: Cut::TimedOut,
                    ..
                }
        );
        if !self.rules.triage || !has_an_ending_of_its_own {
            return None;
        }
        let diagnosis = triage::diagnose(&self.as_failure());
        let is_overruled = diagnosis.verdict == Verdict::Permanent && self.is_retried_by_a_rule();
        (!is_overruled).then_some(diagnosis)
    }

    /// Whether it failed in silence, and with a status that tells nothing either.
    pub(super) fn gave_triage_nothing_to_read(&self) -> bool {
        let has_failed = self.exit().is_some_and(|exit| !self.rules.succeeds(exit));
        let is_silent = self.seen.last_lines.trim().is_empty();
        let is_unknown = |diagnosis: Diagnosis| diagnosis.verdict == Verdict::Unknown;
        has_failed && is_silent && self.diagnosis().is_some_and(is_unknown)
    }

    fn is_retried_by_a_rule(&self) -> bool {
        let rules = self.rules;
        // Had neither of the two matched, they would have stopped the run.
        let has_matched = rules.retry_on.is_some() || rules.retry_match.is_some();
        let succeeded = self.exit().is_some_and(|exit| rules.succeeds(exit));
        let awaits_a_line = succeeded && rules.expect.is_some() && !self.seen.expected.is_found;
        has_matched || awaits_a_line || self.seen.retry_after.is_some()
    }

    fn as_failure(&self) -> Failure<'_> {
        let name = Path::new(self.program).file_stem().unwrap_or_default();
        Failure {
            program: name.to_str().unwrap_or_default(),
            status: self.ending.status(),
            output: &self.seen.last_lines,
        }
    }
}
