//! Looks through a command's output for the patterns that the user gave.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::model::words;
use crate::text::{Block, Clue, Pattern, Search, Tail};

/// Texts of progress are remembered in two generations of this many, so that memory stays flat.
const GENERATION: usize = 10_000;

#[derive(Clone, Default)]
pub struct Patterns {
    pub expect: Option<Pattern>,
    pub fail: Option<Pattern>,
    pub retry: Option<Pattern>,
    pub stop: Option<Pattern>,
    pub retry_after: Option<Pattern>,
    pub progress: Option<Pattern>,
    pub work: Option<Pattern>,
    /// Keep the last lines, for `--triage`.
    pub keeps_tail: bool,
}

/// What came of looking for one pattern.
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub is_found: bool,
    pub clue: Option<Clue>,
}

/// What one run's output held.
#[derive(Default)]
pub struct Seen {
    pub expected: Sighting,
    pub fail: Sighting,
    pub retry: Sighting,
    pub stop: Sighting,
    /// Why `--progress` may have matched nothing.
    pub progress_clue: Option<Clue>,
    pub progress: bool,
    /// What `--retry-after-match` captured last.
    pub retry_after: Option<String>,
    /// It was stopped because it had written nothing for this long.
    pub stalled: Option<std::time::Duration>,
    /// `None` without `--work-count`.
    pub work: Option<u64>,
    /// What `--work-count` captured in place of a number.
    pub bad_count: Option<String>,
    /// Empty without `--triage`.
    pub last_lines: String,
    /// Why some of the output did not reach the caller.
    pub loss: Option<super::Loss>,
}

pub(super) struct Matcher {
    patterns: Patterns,
    /// For `--expect`, `--fail-match`, `--retry-match`, `--stop-match` and `--progress`.
    searches: [Option<Search>; 5],
    tail: Tail,
    seen: Seen,
    hasher: RandomState,
    known: [HashSet<u64>; 2],
}

impl Matcher {
    /// `None` if there is nothing to look for.
    pub(super) fn new(patterns: Patterns) -> Option<Self> {
        let Patterns {
            expect,
            fail,
            retry,
            stop,
            retry_after,
            progress,
            work,
            keeps_tail,
        } = &patterns;
        let wanted = [expect, fail, retry, stop, retry_after, progress, work]
            .iter()
            .any(|pattern| pattern.is_some());
        let searches =
            [expect, fail, retry, stop, progress].map(|pattern| pattern.clone().map(Search::new));
        (wanted || *keeps_tail).then(|| Self {
            searches,
            tail: Tail::default(),
            patterns,
            seen: Seen::default(),
            hasher: RandomState::new(),
            known: Default::default(),
        })
    }

    pub(super) fn scan(&mut self, block: Block) {
        let (patterns, seen) = (&self.patterns, &mut self.seen);
        for search in self.searches.iter_mut().flatten() {
            search.scan(block);
        }
        if patterns.keeps_tail {
            self.tail.push(block);
        }
        let delays = patterns
            .retry_after
            .iter()
            .flat_map(|pattern| pattern.captures(block, 1));
        if let Some(text) = delays.last() {
            seen.retry_after = Some(words::excerpt(text));
        }
        for text in patterns
            .progress
            .iter()
            .flat_map(|pattern| pattern.captures(block, 0))
        {
            let ([young, old], hash) = (&mut self.known, self.hasher.hash_one(text));
            seen.progress |= young.insert(hash) && !old.contains(&hash);
            if young.len() == GENERATION {
                *old = std::mem::take(young);
            }
        }
        for text in patterns
            .work
            .iter()
            .flat_map(|pattern| pattern.captures(block, 1))
        {
            let text = text.trim_ascii();
            if text.iter().all(u8::is_ascii_digit) {
                let digits = text.iter().map(|digit| u64::from(digit - b'0'));
                let count = digits.fold(0, |count: u64, digit| {
                    count.saturating_mul(10).saturating_add(digit)
                });
                seen.work = Some(seen.work.unwrap_or(0).saturating_add(count));
            } else {
                seen.bad_count = Some(words::excerpt(text));
            }
        }
    }

    /// What the run that has just ended held.
    pub(super) fn take(&mut self) -> Seen {
        let seen = std::mem::take(&mut self.seen);
        let [expected, fail, retry, stop, progress] = self.searches.each_mut().map(end_search);
        Seen {
            expected,
            fail,
            retry,
            stop,
            progress_clue: progress.clue,
            last_lines: std::mem::take(&mut self.tail).text(),
            work: seen.work.or(self.patterns.work.as_ref().map(|_| 0)),
            ..seen
        }
    }
}

/// Also makes it ready for the next run.
fn end_search(search: &mut Option<Search>) -> Sighting {
    let Some(search) = search else {
        return Sighting::default();
    };
    let sighting = Sighting {
        is_found: search.is_found(),
        clue: search.clue(),
    };
    search.restart();
    sighting
}
