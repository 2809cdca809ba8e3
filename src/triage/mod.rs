//! `--triage`: whether a failure will pass on a retry, by the command's status, name and last lines.
//!
//! What a line means is data, in `rules.txt`. This file decides which line counts.

#[cfg(test)]
mod samples;
mod table;
mod transcript;

use std::time::Duration;

use self::table::{Heading, Section, Sign, TABLE};
use self::transcript::{Line, Transcript};
use crate::model::Verdict;

/// After more lines of other matters than this, a transient error is one that the command got over.
/// A few are common, as when `tar` complains of a download that broke off.
const LINES_AFTER_TRANSIENT: usize = 4;

pub struct Failure<'a> {
    /// With no folder and no extension.
    pub program: &'a str,
    pub status: u32,
    /// The last lines of stdout and stderr, in the order of their arrival and with no colour.
    pub output: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// In our words, such as "not found". Empty if the verdict is unknown.
    pub cause: &'static str,
    /// How long the output of a transient failure asks us to wait.
    pub delay: Option<Duration>,
}

impl Diagnosis {
    /// What to put after the reason in a message.
    pub fn suffix(&self) -> String {
        match self.verdict {
            Verdict::Permanent => format!(" ({}: will not pass on a retry)", self.cause),
            Verdict::Transient => format!(" ({})", self.cause),
            Verdict::Unknown => String::new(),
        }
    }
}

const UNKNOWN: Sign = Sign {
    verdict: Verdict::Unknown,
    cause: "",
    may_follow_trouble: false,
};

pub fn diagnose(failure: &Failure) -> Diagnosis {
    let (sign, delay) = match sign_of_status(failure) {
        Some(sign) => (sign, None),
        None => {
            let transcript = Transcript::new(failure.output);
            let sign = sign_of_output(failure, &transcript);
            let is_transient = sign.verdict == Verdict::Transient;
            (sign, is_transient.then(|| delay(&transcript)).flatten())
        }
    };
    Diagnosis {
        verdict: sign.verdict,
        cause: sign.cause,
        delay,
    }
}

/// Whether the output ends as that of an `apt-get update` that could not fetch an index, which
/// still exits 0. Every success is asked this, so it needs none of the rules.
pub fn is_failed_apt_update(run: &Failure) -> bool {
    // apt's lines on stdout may arrive after its warnings.
    const MAY_FOLLOW: &str = "W: |N: |Warning: |Notice: |Ign:|Err:|Hit:|Get:|  |Fetched |Reading |Building dep|All packages|make: |make[";
    const FAILED: [&str; 2] = ["W: Failed to fetch ", "Warning: Failed to fetch "];
    const SHOW_LOGS: [&str; 6] = ["cat", "curl", "gh", "grep", "head", "tail"];
    let may_follow = |line: &&str| {
        let mut starts = MAY_FOLLOW.split('|');
        starts.any(|start| line.starts_with(start)) || line.contains(" can be upgraded. ")
    };
    let mut last_lines = run.output.lines().rev().take_while(may_follow);
    !SHOW_LOGS.contains(&run.program)
        && last_lines.any(|line| FAILED.iter().any(|start| line.starts_with(start)))
}

fn sign_of_status(failure: &Failure) -> Option<Sign> {
    TABLE.iter().find_map(|section| match section.heading {
        Heading::Sign(sign) if names(section, failure) => Some(sign),
        _ => None,
    })
}

fn names(section: &Section, failure: &Failure) -> bool {
    let mut rules = section.rules.iter();
    rules.any(|rule| rule.names(failure.program, failure.status))
}

/// A line with a sign.
#[derive(Clone, Copy)]
struct SignedLine {
    line: usize,
    sign: Sign,
    is_warning: bool,
}

fn signed_lines(lines: &[Line]) -> Vec<SignedLine> {
    // An epilogue only advises the user to retry.
    let is_retry = |line: &Line| line.is(&Heading::Retrying) && !line.is(&Heading::Epilogue);
    let last_retry = lines.iter().rposition(is_retry);
    let signed = |(index, line): (usize, &Line)| {
        Some(SignedLine {
            line: index,
            sign: line.sign()?,
            is_warning: line.is(&Heading::Warning) || Some(index) <= last_retry,
        })
    };
    lines.iter().enumerate().filter_map(signed).collect()
}

fn sign_of_output(failure: &Failure, transcript: &Transcript) -> Sign {
    let lines = &transcript.lines;
    let signed_lines = signed_lines(lines);
    if signed_lines.iter().any(|signed| signed.sign == UNKNOWN) {
        return UNKNOWN;
    }
    let is_own_output = names(Section::of(&Heading::OwnOutput), failure);
    let other_matters_after = |signed: &SignedLine| {
        let after = lines[signed.line + 1..].iter();
        after
            .filter(|line| !line.is_epilogue(is_own_output))
            .count()
    };
    let mut troubles = signed_lines
        .iter()
        .rev()
        .filter(|signed| signed.sign.verdict == Verdict::Transient);

    let Some(last) = signed_lines.iter().rfind(|signed| !signed.is_warning) else {
        let last_word = troubles
            .next()
            .filter(|signed| other_matters_after(signed) == 0);
        return last_word.map_or(UNKNOWN, |signed| signed.sign);
    };
    // A transient error may be the cause of a permanent one after it. If it is not, the next
    // attempt will show the permanent one alone.
    let is_to_blame = |signed: &&SignedLine| {
        !signed.is_warning || last.sign.may_follow_trouble || signed.line > last.line
    };
    if let Some(trouble) = troubles.find(is_to_blame) {
        let is_recent = other_matters_after(trouble) <= LINES_AFTER_TRANSIENT;
        let explains_last = last.sign.may_follow_trouble;
        return if is_recent || explains_last {
            trouble.sign
        } else {
            UNKNOWN
        };
    }

    let may_hide_trouble = |line: &Line| {
        line.sign()
            .is_some_and(|sign| sign.verdict == Verdict::Unknown)
    };
    let is_in_doubt = lines[..=last.line]
        .iter()
        .any(|line| line.is(&Heading::Doubt) || may_hide_trouble(line));
    let status = status_after(last.line, transcript).unwrap_or(failure.status);
    let ended_the_command = other_matters_after(last) == 0 && lines[last.line].fits(status);
    if ended_the_command && !is_in_doubt {
        last.sign
    } else {
        UNKNOWN
    }
}

/// The status of the step that printed `line`, if `make` or the like has reported it.
fn status_after(line: usize, transcript: &Transcript) -> Option<u32> {
    let heading = Heading::StatusOfStep;
    let mut after = transcript.lines[line..].iter();
    let report = after.find(|line| line.is(&heading))?;
    transcript.captured(&heading, report).first()?.parse().ok()
}

/// The last delay that the output asks for.
fn delay(transcript: &Transcript) -> Option<Duration> {
    let lines = transcript.lines.iter().rev();
    let mut asked = lines.map(|line| transcript.captured(&Heading::Delay, line));
    let groups = asked.find(|groups| !groups.is_empty())?;
    let [number, unit] = groups[..] else {
        return None;
    };
    let unit = if unit.is_empty() { "s" } else { unit };
    let one = humantime::parse_duration(&format!("1{}", unit.to_lowercase())).ok()?;
    Some(one.mul_f64(number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(output: &str) -> Diagnosis {
        diagnose(&Failure {
            program: "sh",
            status: 1,
            output,
        })
    }

    #[test]
    fn a_delay_is_read_in_its_unit() {
        let asked = [
            ("< Retry-After: 30", 30_000),
            ("Rate limit reached. Please try again in 1.5s.", 1500),
            ("try again in 250 milliseconds", 250),
            ("retry after 9\nplease retry in 2 Minutes", 120_000),
        ];
        for (text, millis) in asked {
            let delay = of(&format!("{text}\nHTTP 429")).delay;
            assert_eq!(delay, Some(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn what_only_looks_like_a_delay_is_none() {
        let not_asked = [
            "Will retry in 5 seconds",
            "try again in 2 days",
            "Retry-After: 99999999999999999999",
            "retry after 2026-01-01",
        ];
        for text in not_asked {
            assert_eq!(of(&format!("{text}\nHTTP 429")).delay, None, "{text}");
        }
    }

    #[test]
    fn a_failed_update_counts_only_as_the_last_step() {
        let update = "W: Failed to fetch http://127.0.0.1/InRelease\nW: Some index files failed\n";
        let has_failed = |program, then| {
            is_failed_apt_update(&Failure {
                program,
                status: 0,
                output: &format!("{update}{then}"),
            })
        };
        assert!(has_failed("sudo", ""));
        assert!(has_failed("sh", "Reading package lists...\n"));
        assert!(!has_failed("sh", "Setting up jq ...\n"));
        assert!(!has_failed("cat", ""));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_turns_a_last_503_into_a_permanent_failure(
            before in r"((│ |#1 0\.1 |  |é|\^|error |404|not found|retry after 1|\PC){0,9}\n){0,9}",
        ) {
            let verdict = of(&format!("{before}\nError: HTTP 503")).verdict;
            prop_assert_ne!(verdict, Verdict::Permanent);
        }
    }
}
