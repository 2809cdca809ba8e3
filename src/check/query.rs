//! `--query`: what a group's servers are asked. Its text may hold a secret, so no reason shows it.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use regex_automata::meta::Regex;

use crate::model::secrets;

/// Comments, and strings with their text in a group. A string that is not closed runs to the end.
/// The first is SQL as PostgreSQL reads it. The second has MySQL's `#`, and the backslash of MySQL and of `E'…'`.
const SQL_TOKENS: [&str; 2] = [
    r"(?s)--[^\n]*|/\*.*?\*/|'([^']*)'?|\$\w*\$(.*?)(?:\$\w*\$|\z)",
    r"(?s)(?:--|#)[^\n]*|/\*.*?\*/|'((?:[^'\\]|\\.)*)'?",
];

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
        let mask = |words: String, value| secrets::mask_known(&words, value);
        values.into_iter().fold(without_whole, mask)
    }

    /// What stands between quotes, and the items of those strings that are arrays.
    fn sql_strings(&self) -> Vec<&str> {
        let mut strings = Vec::new();
        for dialect in SQL_TOKENS {
            let tokens = Regex::new(dialect).expect("the pattern is valid");
            for token in tokens.captures_iter(&self.text) {
                let inside = token.get_group(1).or(token.get_group(2));
                strings.extend(inside.map(|span| &self.text[span.range()]));
            }
        }
        let arrays = strings.iter().filter(|string| string.starts_with('{'));
        let items = arrays.flat_map(|array| array.split(['{', '}', ',', '"']).map(str::trim));
        strings.iter().copied().chain(items).collect()
    }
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
            "select 'my', 'my-SECRET'",
        ] {
            let query = Query::new(text, QueryLanguage::Sql).unwrap();
            assert_eq!(query.hide_in("bad: my-SECRET"), "bad: ***", "{text}");
        }
    }

    #[test]
    fn an_echo_is_hidden_whole() {
        let query = Query::new("LOGIN SECRET\n", QueryLanguage::Line).unwrap();
        assert_eq!(query.hide_in("what? LOGIN SECRET"), "what? ***");
    }
}
