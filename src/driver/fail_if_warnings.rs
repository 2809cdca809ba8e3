//! A check under `--fail-if` that cannot be made lets the wait succeed, and no closing line names
//! it. So that a typo does not switch it off unseen, it gets one warning.

use std::collections::BTreeMap;

use crate::engine::{CheckId, Input};
use crate::model::{Again, CheckStatus, Cut, Reason, Truth};

pub(super) struct FailIfWarnings {
    /// The checks under `--fail-if` that have had no warning yet, as messages show them.
    unwarned: BTreeMap<CheckId, String>,
}

impl FailIfWarnings {
    /// `statuses` are in the order of their IDs.
    pub(super) fn new(statuses: &[CheckStatus]) -> Self {
        let of_fail_if = statuses
            .iter()
            .enumerate()
            .filter(|(_, status)| !status.is_awaited());
        Self {
            unwarned: of_fail_if
                .map(|(id, status)| (id, status.spec.to_string()))
                .collect(),
        }
    }

    pub(super) fn warning_about(&mut self, input: &Input) -> Option<String> {
        let Input::Found(id, finding) = input else {
            return None;
        };
        let could_not_be_made = match finding.reason {
            Reason::Cut(cut) => cut == Cut::TimedOut,
            // One that is never tried again ends the wait, which says why.
            _ => finding.truth == Truth::Unknown && finding.again != Again::Never,
        };
        let check = could_not_be_made.then(|| self.unwarned.remove(id))??;
        Some(format!(
            "--fail-if {check} cannot be checked: {}",
            finding.reason
        ))
    }
}
