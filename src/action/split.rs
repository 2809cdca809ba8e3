//! Splits an input into words.
//!
//! Only quotes are special. The crates that split as a shell does would take the backslashes out of
//! a regex or a Windows path, and a `#` for a comment.

pub(super) fn is_space(c: char) -> bool {
    c.is_ascii() && c.is_whitespace()
}

/// `None` if a quote is never closed.
pub(super) fn split_words(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open_quote = None;
    for c in text.chars() {
        match open_quote {
            Some(quote) if c == quote => open_quote = None,
            None if c == '\'' || c == '"' => {
                open_quote = Some(c);
                // A pair of quotes with nothing between them is a word too.
                word.get_or_insert_default();
            }
            None if is_space(c) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn backslashes_and_hashes_are_plain_text() {
        let words = split_words(r#"C:\a\ #1 "\d+\" ''"#).unwrap();
        assert_eq!(words, [r"C:\a\", "#1", r"\d+\", ""]);
    }

    fn quoted(word: &str) -> String {
        format!("'{}'", word.replace('\'', r#"'"'"'"#))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_words_can_be_quoted(words in prop::collection::vec(r#"[a '"\\\n$#é]{0,6}"#, 0..5), gap in "[ \t\r\n]{1,3}") {
            let text = words.iter().map(|word| quoted(word) + &gap).collect::<String>();
            prop_assert_eq!(split_words(&text), Some(words));
            prop_assert_eq!(split_words(&(text + "'")), None);
        }
    }
}
