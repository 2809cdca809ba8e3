//! What a wait is waiting for, in as many columns as there are.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::{CheckStatus, MOST_CHECKS_NAMED, describe_pending};

#[derive(Default, PartialEq)]
pub(super) struct Status {
    /// As the log shows it.
    pub text: String,
    /// The first few pending checks: each alone, and with its reason.
    named: Vec<(String, String)>,
    count: usize,
}

impl Status {
    pub(super) fn saying(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    pub(super) fn of(checks: &[&CheckStatus]) -> Self {
        let failing = checks.iter().filter(|check| !check.passes());
        let name = |check: &&CheckStatus| (check.spec.to_string(), check.to_string());
        Self {
            text: describe_pending(checks.iter().copied(), MOST_CHECKS_NAMED),
            named: failing.clone().take(MOST_CHECKS_NAMED).map(name).collect(),
            count: failing.count(),
        }
    }

    /// Accounts for every pending check: with its reason if there is room, else by name, else in a count.
    pub(super) fn fit(&self, columns: usize) -> String {
        if self.text.width() <= columns || self.count <= 1 {
            return cut(&self.text, columns);
        }
        let names: Vec<&str> = self.named.iter().map(|(name, _)| &**name).collect();
        let reasons: Vec<&str> = self.named.iter().map(|(_, reason)| &**reason).collect();
        let all_names = self.with_count(&names, ", ");
        if all_names.width() <= columns {
            return all_names;
        }
        let fewer = (1..reasons.len())
            .rev()
            .map(|shown| self.with_count(&reasons[..shown], "; "));
        fewer
            .into_iter()
            .find(|line| line.width() <= columns)
            .unwrap_or_else(|| {
                let rest = format!("; +{}", self.count - 1);
                cut(reasons[0], columns.saturating_sub(rest.len())) + &rest
            })
    }

    fn with_count(&self, shown: &[&str], separator: &str) -> String {
        match self.count - shown.len() {
            0 => shown.join(separator),
            more => format!("{}{separator}+{more}", shown.join(separator)),
        }
    }
}

/// As much of `text` as fits.
pub(super) fn cut(text: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CheckSpec, Reason, Source};

    fn fit(files: &[&str], columns: usize) -> String {
        let missing = |name: &&str| {
            let mut status = CheckStatus::new(CheckSpec {
                kind: "file",
                target: name.to_string(),
                source: Source::Files,
                inverted: false,
                fail_if: None,
            });
            status.fail(Reason::Found("not found".into()));
            status
        };
        let statuses: Vec<CheckStatus> = files.iter().map(missing).collect();
        Status::of(&statuses.iter().collect::<Vec<_>>()).fit(columns)
    }

    #[test]
    fn with_room_each_check_has_its_reason() {
        assert_eq!(fit(&["a", "b"], 40), "file a: not found; file b: not found");
    }

    #[test]
    fn with_less_room_each_is_named() {
        assert_eq!(fit(&["a", "b", "c"], 40), "file a, file b, file c");
    }

    #[test]
    fn those_that_do_not_fit_are_counted() {
        assert_eq!(
            fit(&["a", "a-very-long-name-indeed", "c"], 24),
            "file a: not found; +2"
        );
        assert_eq!(
            fit(&["a"; 9], 44),
            "file a, file a, file a, file a, file a, +4"
        );
    }

    #[test]
    fn the_count_stays_when_even_the_first_is_cut() {
        assert_eq!(fit(&["日本語の長い名前", "b"], 16), "file 日本語; +1");
    }
}
