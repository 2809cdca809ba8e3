//! `--query`: what a group's servers are asked. Its text may hold a secret, so no reason shows it.

use std::cmp::Reverse;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex_automata::meta::Regex;

use crate::model::secrets;

/// Comments, quoted names, strings with their text in group 1, and the tag that opens a string in
/// group 2. The first is SQL as PostgreSQL reads it. The second has MySQL's `#` and backticks, and
/// the backslash of MySQL and of `E'…'`.
static SQL_TOKENS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r#"(?s)--[^\n]*|/\*.*?\*/|"[^"]*"|'([^']*)'?|(\$\w*\$)"#,
        r#"(?s)(?:--|#)[^\n]*|/\*.*?\*/|"[^"]*"|`[^`]*`|'((?:[^'\\]|\\.)*)'?"#,
    ]
    .map(|tokens| Regex::new(tokens).expect("the pattern is valid"))
});

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
#[cfg_attr(not(feature = "protocols"), expect(dead_code))]
pub(super) enum QueryLanguage {
    Sql,
    Redis,
    /// Any line, for `--tcp`.
    Line,
}

#[derive(Clone)]
pub(super) struct Query {
    text: String,
    language: QueryLanguage,
}

impl Query {
    pub fn new(text: &str, language: QueryLanguage) -> Result<Self> {
        let text = text.trim_end_matches(['\r', '\n']);
        ensure!(
            language == QueryLanguage::Sql || !text.contains(['\r', '\n']),
            "--query must be one line, unless it is SQL"
        );
        Ok(Self {
            text: text.into(),
            language,
        })
    }

    #[cfg(feature = "protocols")]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text, ended as the lines of network protocols are.
    pub fn as_line(&self) -> Vec<u8> {
        [self.text.as_bytes(), b"\r\n"].concat()
    }

    /// A server's `words` without the query and the values in it. The name of a table or a command
    /// stays, since the error would say little without it.
    pub fn hide_in(&self, words: &str) -> String {
        let mut values: Vec<&str> = match self.language {
            QueryLanguage::Sql => self.sql_strings(),
            QueryLanguage::Redis | QueryLanguage::Line => {
                let arguments = self.text.split_whitespace().skip(1);
                arguments
                    .map(|word| word.trim_matches(['"', '\'']))
                    .collect()
            }
        };
        // One value may be part of another.
        values.sort_by_key(|value| Reverse(value.len()));
        let without_whole = secrets::mask_known(words, self.text.trim());
        let mask = |words: String, value| secrets::mask_known(&words, quoted_part(value, &words));
        values.into_iter().fold(without_whole, mask)
    }

    /// What stands between quotes, and the items of those strings that are arrays.
    fn sql_strings(&self) -> Vec<&str> {
        let strings = SQL_TOKENS
            .each_ref()
            .map(|tokens| strings_in(&self.text, tokens))
            .concat();
        let arrays = strings.iter().filter(|string| string.starts_with('{'));
        let items = arrays.flat_map(|array| array.split(['{', '}', ',', '"']).map(str::trim));
        strings.iter().copied().chain(items).collect()
    }
}

/// A string that is not closed runs to the end.
fn strings_in<'a>(mut sql: &'a str, tokens: &Regex) -> Vec<&'a str> {
    let mut strings = Vec::new();
    while let Some(token) = tokens.captures_iter(sql).next() {
        let group = |index| token.get_group(index).map(|span| &sql[span.range()]);
        let mut rest = token.get_group(0).map_or("", |span| &sql[span.end..]);
        strings.extend(group(1));
        if let Some(tag) = group(2) {
            let (string, after) = rest.split_once(tag).unwrap_or((rest, ""));
            strings.push(string);
            rest = after;
        }
        sql = rest;
    }
    strings
}

/// `value`, or as much of its start as a server has quoted in its `words` before cutting it short.
fn quoted_part<'a>(value: &'a str, words: &str) -> &'a str {
    // Less could be there by chance.
    const LEAST: usize = 12;
    let ends = value.char_indices().map(|(at, _)| at).chain([value.len()]);
    let starts: Vec<_> = ends.skip(LEAST).map(|end| &value[..end]).collect();
    let quoted = starts.partition_point(|start| words.contains(start));
    starts[..quoted].last().unwrap_or(&value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_the_names_of_a_query_and_loses_its_values() {
        let query =
            Query::new("select 1 from keys where id = 'SECRET'", QueryLanguage::Sql).unwrap();
        assert_eq!(
            query.hide_in(r#"keys: invalid input for integer: "SECRET""#),
            r#"keys: invalid input for integer: "***""#
        );
    }

    #[test]
    fn dollar_quotes_and_the_items_of_an_array_are_values_too() {
        for text in ["select $$SECRET$$::int", "select '{1, SECRET}'::int[]"] {
            let query = Query::new(text, QueryLanguage::Sql).unwrap();
            assert_eq!(
                query.hide_in(r#"not a number: "SECRET""#),
                r#"not a number: "***""#
            );
        }
    }

    #[test]
    fn no_comment_escape_or_other_value_uncovers_a_string() {
        for text in [
            "-- the user's key\nselect 'my-SECRET'",
            "# the user's key\nselect 'my-SECRET'",
            "select 'my-SECRET",
            "/* it's */ select 'my-SECRET'",
            r"select E'it\'s', 'my-SECRET'",
            r"select 'C:\', 'my-SECRET'",
            "select $tag$my-SECRET$tag$",
            "select $$it's $x$ $$, $$my-SECRET$$",
            r#"select 1 as "a--b", 'my-SECRET'"#,
            "select 1 as `/*`, 'my-SECRET' /* x */",
            "select 'my', 'my-SECRET'",
        ] {
            let query = Query::new(text, QueryLanguage::Sql).unwrap();
            assert_eq!(query.hide_in("bad: my-SECRET"), "bad: ***", "{text}");
        }
    }

    #[test]
    fn the_start_of_a_long_value_is_hidden() {
        let query = Query::new("LOGIN a-long-SECRET-token", QueryLanguage::Line).unwrap();
        assert_eq!(query.hide_in("what? 'a-long-SECRET..."), "what? '***...");
    }

    #[test]
    fn an_echo_is_hidden_whole() {
        let query = Query::new("LOGIN SECRET\n", QueryLanguage::Line).unwrap();
        assert_eq!(query.hide_in("what? LOGIN SECRET"), "what? ***");
    }
}
