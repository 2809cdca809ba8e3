//! `--query`: what a group's servers are asked. Its text may hold a secret, so no reason shows it.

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
        let without_whole = secrets::mask_known(words, self.text.trim());
        let mask = |words: String, value| secrets::mask_known(&words, value);
        values.into_iter().fold(without_whole, mask)
    }

    /// What stands between `'` or `$$`, and then the items of those that are arrays.
    fn sql_strings(&self) -> Vec<&str> {
        let between = |quote| self.text.split(quote).skip(1).step_by(2);
        let strings = between("'").chain(between("$$"));
        let arrays = strings.clone().filter(|string| string.starts_with('{'));
        let items = arrays.flat_map(|array| array.split(['{', '}', ',', '"']).map(str::trim));
        strings.chain(items).collect()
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
    fn an_echo_is_hidden_whole() {
        let query = Query::new("LOGIN SECRET\n", QueryLanguage::Line).unwrap();
        assert_eq!(query.hide_in("what? LOGIN SECRET"), "what? ***");
    }
}
