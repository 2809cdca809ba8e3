//! A summary as a Markdown table, aligned so that it reads as well on a terminal.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use crate::model::words;

/// The width of the longest row's bar.
const BAR: f64 = 20.0;
/// A longer name is not cut, but the other rows are not widened to match it.
const WIDEST_COLUMN: usize = 60;
const HEAD: [&str; 7] = [
    "name",
    "runs",
    "failed",
    "passed on retry",
    "total",
    "waited",
    "time",
];

/// All the runs of one name.
#[derive(Default)]
pub(super) struct Row {
    pub runs: u64,
    pub failed: u64,
    /// Commands that failed, and passed when they were retried.
    pub retried: u64,
    pub total: Duration,
    pub waited: Duration,
}

/// Longest first.
pub(super) fn render(mut rows: Vec<(String, Row)>) -> String {
    rows.sort_by(|(name, row), (other_name, other)| {
        other.total.cmp(&row.total).then(name.cmp(other_name))
    });
    let longest = rows.first().map(|(_, row)| row.total).unwrap_or_default();
    let cells = |(name, row): &(String, Row)| {
        [
            as_text(name),
            row.runs.to_string(),
            row.failed.to_string(),
            row.retried.to_string(),
            words::duration(row.total),
            words::duration(row.waited),
            "#".repeat((row.total.div_duration_f64(longest) * BAR).ceil() as usize),
        ]
    };
    let mut lines = vec![HEAD.map(String::from)];
    lines.extend(rows.iter().map(cells));
    let widths: [usize; 7] = std::array::from_fn(|column| {
        let widths = lines.iter().map(|line| line[column].width());
        widths
            .filter(|&width| width <= WIDEST_COLUMN)
            .max()
            .unwrap_or(0)
    });
    let rule = std::array::from_fn(|column| {
        let dashes = "-".repeat(widths[column] - 1);
        dashes + if is_figure(column) { ":" } else { "-" }
    });
    lines.insert(1, rule);
    lines.iter().map(|line| align(line, widths)).collect()
}

fn is_figure(column: usize) -> bool {
    (1..=5).contains(&column)
}

fn align(line: &[String; 7], widths: [usize; 7]) -> String {
    let mut text = String::from("|");
    for (column, cell) in line.iter().enumerate() {
        let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
        let (before, after) = if is_figure(column) {
            (&*padding, "")
        } else {
            ("", &*padding)
        };
        text += &format!(" {before}{cell}{after} |");
    }
    text + "\n"
}

/// Escapes whatever Markdown, HTML or a terminal would act on.
fn as_text(name: &str) -> String {
    if name.is_empty() {
        return "(no name)".into();
    }
    let chars: Vec<char> = words::escape(name).chars().collect();
    let is_word = |index: Option<usize>| {
        index
            .and_then(|index| chars.get(index))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut text = String::new();
    for (index, &c) in chars.iter().enumerate() {
        match c {
            // Within a word it is no emphasis.
            '_' if is_word(index.checked_sub(1)) && is_word(Some(index + 1)) => text.push(c),
            '<' => text += "&lt;",
            '>' => text += "&gt;",
            '&' => text += "&amp;",
            '\\' | '|' | '`' | '*' | '_' | '~' | '[' | ']' | '$' => text.extend(['\\', c]),
            _ => text.push(c),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_plain_name_is_left_as_it_is() {
        assert_eq!(as_text("e2e_tests (db:5432)"), "e2e_tests (db:5432)");
    }

    #[test]
    fn markup_in_a_name_is_escaped() {
        assert_eq!(as_text("<b>*a*|[x](y)\n"), r"&lt;b&gt;\*a\*\|\[x\](y)\\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_stays_within_its_cell(name in r"([|\\\n\r`<a]|\PC){1,12}") {
            let table = render(vec![(name, Row::default())]);
            let rows: Vec<&str> = table.lines().collect();
            prop_assert_eq!(rows.len(), 3);
            let unescaped = rows[2].replace(r"\\", "").replace(r"\|", "");
            prop_assert_eq!(unescaped.matches('|').count(), HEAD.len() + 1);
            prop_assert!(!rows[2].contains('<'));
        }
    }
}
