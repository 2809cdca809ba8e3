//! A `--fail-if` with no check of its own judges the same reply as the check before it.

use std::io::Read;

use super::judge::ReplyCriteria;
use crate::model::{Finding, Reason};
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

    /// Describes the reply if it is a bad end. One that cannot be judged is not.
    fn describe_if_met(
        &self,
        reply: &mut Reply<impl Read>,
        replier: Replier,
    ) -> Option<Box<Reason>> {
        reply.body.rewind();
        let finding = self.criteria.judge(reply, replier).ok()?;
        let is_met = finding.truth.passes(self.inverted);
        is_met.then(|| Box::new(finding.reason))
    }
}

/// Judges `reply` by the check's own `criteria`, and then by each `--fail-if`.
pub(super) fn judge_by_all(
    criteria: &ReplyCriteria,
    fail_if: &[FailIfReply],
    mut reply: Reply<impl Read>,
    replier: Replier,
) -> Finding {
    if !fail_if.is_empty() {
        reply.body.keep_for_rewind();
    }
    let finding = criteria
        .judge(&mut reply, replier)
        .unwrap_or_else(|finding| finding);
    Finding {
        fail_if: fail_if
            .iter()
            .find_map(|one| one.describe_if_met(&mut reply, replier)),
        ..finding
    }
}
