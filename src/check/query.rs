//! `--query`: what a group's servers are asked. Its text may hold a secret, so no reason shows it.

use std::cmp::Reverse;

use anyhow::{Result, ensure};

use crate::model::secrets;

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
        let values: Vec<&str> = match self.language {
            QueryLanguage::Sql => self.sql_strings(),
            QueryLanguage::Redis | QueryLanguage::Line => {
                let arguments = self.text.split_whitespace().skip(1);
                arguments
                    .map(|word| word.trim_matches(['"', '\'']))
                    .collect()
            }
        };
        let words = secrets::mask_known(words, self.text.trim());
        let quoted = values.into_iter().map(|value| quoted_part(value, &words));
        let mut quoted: Vec<_> = quoted.collect();
        // One value may be part of another.
        quoted.sort_by_key(|part| Reverse(part.len()));
        let mask = |words: String, part| secrets::mask_known(&words, part);
        quoted.into_iter().fold(words, mask)
    }

    /// All that may be a string, or an item of an array in one. Which quotes open a string depends on
    /// comments, escapes and the dialect, so each is taken for one that does.
    fn sql_strings(&self) -> Vec<&str> {
        let after = |quote| self.text.split(quote).skip(1);
        let in_dollars = has_dollar_quote(&self.text).then(|| after('$'));
        let strings = after('\'').chain(in_dollars.into_iter().flatten());
        let arrays = strings.clone().filter(|string| string.starts_with('{'));
        let items = arrays.flat_map(|array| array.split(['{', '}', ',', '"']).map(str::trim));
        // What stands between the strings of a list would take an error's commas with it.
        let is_separator = |string: &&str| {
            string
                .chars()
                .all(|c| c.is_whitespace() || ",()".contains(c))
        };
        strings
            .chain(items)
            .filter(|string| !is_separator(string))
            .collect()
    }
}

/// As `$$` or `$tag$`. Any other `$` is a parameter's, or part of a name.
fn has_dollar_quote(sql: &str) -> bool {
    let mut between = sql.split('$');
    between.next();
    between.next_back();
    between.any(|tag| tag.chars().all(|c| c.is_alphanumeric() || c == '_'))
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
            "do $$ begin perform j #> '{a}', 'my-SECRET'; end $$",
            r"select j #> '{a}', E'it\'s', 'my-SECRET'",
            "/* a /* b */ it's */ select 'my-SECRET'",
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
    fn a_value_that_starts_as_a_longer_one_does_is_hidden_whole() {
        let text = "select 'one-long-start-and-much-more', 'one-long-start-SECRET'";
        let query = Query::new(text, QueryLanguage::Sql).unwrap();
        assert_eq!(query.hide_in("bad: one-long-start-SECRET"), "bad: ***");
    }

    #[test]
    fn a_string_with_no_letter_is_hidden_too() {
        let query = Query::new("select '!@#%^&'", QueryLanguage::Sql).unwrap();
        assert_eq!(query.hide_in("bad: !@#%^&"), "bad: ***");
    }

    #[test]
    fn a_name_with_a_dollar_stays() {
        let query = Query::new("select 1 from app$items, app$orders", QueryLanguage::Sql).unwrap();
        assert_eq!(query.hide_in("no app$orders"), "no app$orders");
    }

    #[test]
    fn a_list_of_strings_leaves_an_error_its_commas() {
        let query = Query::new("select f('a', 'b')", QueryLanguage::Sql).unwrap();
        let error = "function f(unknown, unknown) does not exist";
        assert_eq!(query.hide_in(error), error);
    }

    #[test]
    fn an_echo_is_hidden_whole() {
        let query = Query::new("LOGIN SECRET\n", QueryLanguage::Line).unwrap();
        assert_eq!(query.hide_in("what? LOGIN SECRET"), "what? ***");
    }
}
