//! Did a run of the command succeed and, if not, may it be retried?

use std::ffi::OsStr;
use std::time::Duration;

use super::Rules;
use crate::model::{
    Again, CANNOT_RUN, FAILED, Finding, NOT_FOUND, Reason, Truth, Verdict, WorkResult, words,
};
use crate::process::{Loss, Seen, describe_ending};
use crate::sys::{Ending, SHELL_NOT_FOUND_STATUS};
use crate::text::clue_suffix;
use crate::values::{Codes, duration};

/// A run that is over.
pub(super) struct CommandRun<'a> {
    pub program: &'a OsStr,
    pub ending: Ending,
    pub seen: Seen,
    pub reader_is_gone: bool,
    pub rules: &'a Rules,
}

/// Why a run that does not pass must be the last.
#[derive(Clone, Copy)]
enum Stop {
    Stuck,
    Matched,
    Listed,
    Lost(Loss),
    /// Status 126 or 127.
    Unrunnable,
    /// The retry rules leave it out.
    Unlisted,
}

impl Stop {
    fn explanation(self) -> Option<&'static str> {
        match self {
            Self::Stuck => Some("some of it is still running"),
            Self::Matched => Some("its output matched --stop-match"),
            Self::Listed => Some("listed in --stop-on"),
            Self::Lost(loss) => Some(loss.reason()),
            Self::Unrunnable => None,
            Self::Unlisted => Some("matches neither --retry-on nor --retry-match"),
        }
    }
}

impl CommandRun<'_> {
    /// The status with which the command ended by itself.
    pub(super) fn exit(&self) -> Option<u32> {
        matches!(self.ending, Ending::Exited(_)).then(|| self.ending.status())
    }

    pub(super) fn finding(&self) -> Finding {
        let mut reason = describe_ending(&self.ending, self.program);
        let succeeded = self.exit().is_some_and(|exit| self.rules.succeeds(exit));
        let (truth, status) = match (succeeded, self.seen.loss) {
            (true, Some(loss)) => (Truth::Unknown, loss.status()),
            (true, None) if self.seen.fail.is_found => {
                reason = Reason::Found(format!("{reason}, but a line matched --fail-match"));
                (Truth::Fails, FAILED)
            }
            (true, None) if self.rules.expect.is_some() && !self.seen.expected.is_found => {
                let clue = clue_suffix(self.seen.expected.clue);
                reason = Reason::Found(format!("{reason}, but no line matched --expect{clue}"));
                (Truth::Fails, FAILED)
            }
            (true, None) if self.is_failed_apt_update() => {
                reason = Reason::Found(format!("{reason}, but an index was not fetched"));
                (Truth::Fails, FAILED)
            }
            (true, None) => (Truth::Holds, FAILED),
            (false, None) if self.is_an_answer() => (Truth::Fails, self.ending.status()),
            (false, _) => (Truth::Unknown, self.ending.status()),
        };
        if let Some(stall) = self.seen.stalled {
            reason = Reason::Found(format!("{reason}: no output for {}", words::clock(stall)));
        }
        let stop = self.stop();
        if let Some(explanation) = stop.and_then(Stop::explanation) {
            reason = Reason::Found(format!("{reason} ({explanation})"));
        }
        let is_open = truth != Truth::Holds && stop.is_none();
        let diagnosis = is_open.then(|| self.diagnosis()).flatten();
        let verdict = diagnosis.map(|diagnosis| diagnosis.verdict);
        // A run that we stopped has its cause in its reason already.
        if let Some(diagnosis) = diagnosis.filter(|_| self.exit().is_some()) {
            reason = Reason::Found(format!("{reason}{}", diagnosis.suffix()));
        }
        let is_last = stop.is_some() || verdict == Some(Verdict::Permanent);
        let asked = self.retry_after().and_then(Result::ok);
        let again = match asked.or(diagnosis.and_then(|diagnosis| diagnosis.delay)) {
            _ if is_last => Again::Never,
            Some(delay) => {
                reason = Reason::Found(format!("{reason} (retry after {})", words::clock(delay)));
                Again::After(delay)
            }
            None => Again::OnSchedule,
        };
        Finding {
            again,
            triage: verdict,
            progress: self.seen.progress,
            status: status.max(FAILED),
            ..Finding::because(truth, reason)
        }
    }

    /// Why a pattern or `--triage` has had no effect on this run, whose `truth` is known, if it seems meant to.
    pub(super) fn hint(&self, truth: Truth) -> Option<String> {
        let Seen { stop, retry, .. } = self.seen;
        let rules = [("--stop-match", stop), ("--retry-match", retry)];
        if truth == Truth::Holds {
            if let Some(clue) = self.seen.fail.clue {
                return Some(format!("no line matched --fail-match ({clue})"));
            }
            let (flag, _) = rules.iter().find(|(_, sighting)| sighting.is_found)?;
            return Some(format!(
                "the output matched {flag}, but that applies only to a command that fails; --fail-match makes a line a failure, and --expect can demand one"
            ));
        }
        if self.stop().is_none() && self.gave_triage_nothing_to_read() {
            return Some(
                "the command printed nothing, so --triage could not tell why it failed; let it print its error, as curl does with -sS"
                    .into(),
            );
        }
        let clues = rules.map(|(flag, sighting)| (flag, sighting.clue));
        let mut clues = clues
            .into_iter()
            .chain([("--progress", self.seen.progress_clue)]);
        clues.find_map(|(flag, clue)| Some(format!("no line matched {flag} ({})", clue?)))
    }

    /// What `--retry-after-match` captured: a delay, or else the text that is none.
    pub(super) fn retry_after(&self) -> Option<Result<Duration, &str>> {
        let text = self.seen.retry_after.as_deref()?;
        Some(duration::parse(text).map_err(|_| text))
    }

    /// Whether its failure says anything about what the command was meant to find out.
    fn is_an_answer(&self) -> bool {
        match self.exit() {
            None => false,
            Some(exit) if is_unrunnable(exit) => false,
            Some(exit) => !(self.reader_is_gone && exit == Loss::ReaderGone.status()),
        }
    }

    fn stop(&self) -> Option<Stop> {
        let Self { rules, seen, .. } = self;
        let status = self.ending.status();
        let lists =
            |codes: &Option<Codes>| codes.as_ref().is_some_and(|codes| codes.contains(status));
        let is_restricted = rules.retry_on.is_some() || rules.retry_match.is_some();
        match self.ending {
            Ending::Stopped { stuck: true, .. } => Some(Stop::Stuck),
            _ if seen.stop.is_found => Some(Stop::Matched),
            _ if lists(&rules.stop_on) => Some(Stop::Listed),
            _ if seen.loss == Some(Loss::ReaderGone) || self.reader_is_gone => {
                Some(Stop::Lost(Loss::ReaderGone))
            }
            Ending::Stopped { .. } => None,
            _ if seen.loss.is_some() => seen.loss.map(Stop::Lost),
            _ if lists(&rules.retry_on) => None,
            _ if is_unrunnable(status) => Some(Stop::Unrunnable),
            _ => (is_restricted && !seen.retry.is_found).then_some(Stop::Unlisted),
        }
    }

    /// What the run means to a worker.
    pub(super) fn job(&self, idle_on: Option<&Codes>) -> WorkResult {
        let is_listed = self
            .exit()
            .zip(idle_on)
            .is_some_and(|(exit, codes)| codes.contains(exit));
        let beats_idle_on = matches!(
            self.stop(),
            Some(Stop::Matched | Stop::Listed | Stop::Unrunnable)
        );
        if is_listed && !beats_idle_on && !self.seen.fail.is_found {
            return WorkResult::Idle;
        }
        let Finding {
            truth,
            reason,
            status,
            again,
            triage,
            ..
        } = self.finding();
        match (truth, &self.seen.bad_count, self.seen.work) {
            (Truth::Holds, Some(text), _) => WorkResult::Failed {
                reason: Reason::Found(format!("--work-count captured '{text}', not a number")),
                status: FAILED,
                retry_after: Duration::ZERO,
                triage: None,
            },
            (Truth::Holds, None, Some(0)) => WorkResult::Idle,
            (Truth::Holds, None, work) => WorkResult::Worked(work.unwrap_or(1)),
            _ if again == Again::Never => WorkResult::Fatal {
                reason,
                status,
                triage,
            },
            _ => WorkResult::Failed {
                reason,
                status,
                retry_after: match again {
                    Again::After(delay) => delay,
                    _ => Duration::ZERO,
                },
                triage,
            },
        }
    }
}

fn is_unrunnable(status: u32) -> bool {
    [CANNOT_RUN, NOT_FOUND, SHELL_NOT_FOUND_STATUS].contains(&status)
}
