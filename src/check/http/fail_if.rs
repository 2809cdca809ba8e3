//! A `--fail-if` with no check of its own judges the same reply as the check before it.

use std::io::Read;

use super::judge::ReplyCriteria;
use crate::check::probe::Warning;
use crate::model::{Finding, Reason, Truth};
use crate::net::http::{Replier, Reply};

pub(super) struct FailIfReply {
    pub criteria: ReplyCriteria,
    pub inverted: bool,
}

impl FailIfReply {
    /// Whether it asks for this status, so that such a redirect is not followed.
    pub(super) fn lists(&self, status: u16) -> bool {
        !self.inverted && self.criteria.accepts(status)
    }

    /// Describes the reply if it is a bad end. The error says why it cannot be judged.
    fn describe_if_met(
        &self,
        reply: &mut Reply<impl Read>,
        replier: Replier,
    ) -> Result<Option<Reason>, Reason> {
        reply.body.rewind();
        match self.criteria.judge(reply, replier) {
            Ok(finding) if finding.truth != Truth::Unknown => Ok(finding
                .truth
                .passes(self.inverted)
                .then_some(finding.reason)),
            Ok(finding) | Err(finding) => Err(finding.reason),
        }
    }
}

/// Judges `reply` by the check's own `criteria`, and then by each `--fail-if`. One that cannot judge
/// it lets the check pass, and so leaves a `warning`.
pub(super) fn judge_by_all(
    criteria: &ReplyCriteria,
    fail_if: &[FailIfReply],
    mut reply: Reply<impl Read>,
    replier: Replier,
    warning: &mut Warning,
) -> Finding {
    if !fail_if.is_empty() {
        reply.body.keep_for_rewind();
    }
    let mut finding = criteria
        .judge(&mut reply, replier)
        .unwrap_or_else(|finding| finding);
    for one in fail_if {
        match one.describe_if_met(&mut reply, replier) {
            Ok(None) => {}
            Ok(Some(reason)) => {
                finding.fail_if = Some(Box::new(reason));
                break;
            }
            // The check could not be made either, and its own reason says why.
            Err(_) if finding.truth == Truth::Unknown => {}
            Err(reason) => warning.note(format!("--fail-if cannot judge its reply: {reason}")),
        }
    }
    finding
}
