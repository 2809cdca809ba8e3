//! Every guess at where a password stands in a text that a message would quote.
//!
//! The text may be malformed, or the value of the wrong option, so nothing here relies on a parser.
//! A secret is looked for in two places: in a login, which ends at the last `@`, and in settings,
//! which begin at the first `?`, `#`, `;` or `=`.

/// What stands in for the part that is left out.
const HIDDEN: &str = "...";

/// What may be a URL, without its login and its settings.
pub fn strip_url(text: &str) -> String {
    let scheme_end = text
        .find("://")
        .filter(|&at| !text[..at].contains(['?', '@', ';', '=']));
    let (scheme, rest) = text.split_at(scheme_end.map_or(0, |at| at + 3));
    format!("{scheme}{}", public_part(rest).unwrap_or(HIDDEN))
}

/// As [`strip_url`] for a text with no scheme, but with a mark where the login was: `...@host/path`.
pub fn mask_login(text: &str) -> String {
    public_part(text).map_or(HIDDEN.into(), |public| format!("{HIDDEN}@{public}"))
}

/// What lies between the login and the settings. `None` if they overlap, and so hide each other.
fn public_part(text: &str) -> Option<&str> {
    let start = text.rfind('@').map_or(0, |at| at + 1);
    let end = match text.find(['?', '#', ';', '=']) {
        // The name before an `=` is no secret, and helps to recognise the text.
        Some(at) if text[at..].starts_with('=') => at + 1,
        Some(at) => at,
        None => text.len(),
    };
    text.get(start..end)
}

/// A path, or a server's words, up to any `password=`. Other settings stay, as in `day=1/part-0`.
pub fn mask_password_setting(text: &str) -> String {
    match password_setting(text) {
        Some(value_start) => format!("{}{HIDDEN}", &text[..value_start]),
        None => text.into(),
    }
}

/// Where the value of a `password=` begins, in any of the spellings of connection strings.
pub fn password_setting(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let names_a_password = |&at: &usize| {
        let name = text[..at].trim_end().trim_end_matches("%20");
        ["password", "passwd", "pwd"]
            .iter()
            .any(|word| name.ends_with(word))
    };
    let mut equals_signs = text.match_indices('=').map(|(at, _)| at);
    equals_signs.find(names_a_password).map(|at| at + 1)
}

/// Whether it reads as `user:password@host`.
pub fn has_login(text: &str) -> bool {
    // A path may begin with a drive, as in `C:\me@work`.
    let is_path = |user: &str| user.contains('/') || std::path::Path::new(text).is_absolute();
    text.split_once(':')
        .is_some_and(|(user, rest)| !is_path(user) && rest.contains('@'))
}

/// Whether a value that should be something else reads as a URL, a login or a connection string.
pub fn may_hold_a_secret(text: &str) -> bool {
    text.contains("://") || has_login(text) || password_setting(text).is_some()
}

/// Whether a malformed address is so plain that no password fits in: each colon has a port after it.
pub fn is_plain_address(text: &str) -> bool {
    let begins_with_a_port = |after_colon: &str| {
        let word = after_colon.split([',', ' ', '/']).next();
        word.is_some_and(|word| word.len() <= 5 && word.bytes().all(|byte| byte.is_ascii_digit()))
    };
    !text.contains(['@', '=', '?', '%', ';']) && text.split(':').skip(1).all(begins_with_a_port)
}

/// A regex without the login of a URL in it. Its settings stay, since `?` and `=` are its syntax.
pub fn mask_login_in_pattern(text: &str) -> String {
    let masked = text.split_once("://").and_then(|(scheme, rest)| {
        let (login, after) = rest.rsplit_once('@')?;
        let has_password = login.contains(':');
        has_password.then(|| format!("{scheme}://{HIDDEN}@{after}"))
    });
    masked.unwrap_or_else(|| text.into())
}

/// A server's words without a `password` that it quotes. A short one that merely occurs within a
/// word is left, since the gaps would spell it out.
pub fn mask_known(text: &str, password: &str) -> String {
    const SHORT: usize = 6;
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(password) {
        let end = start + password.len();
        let in_a_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if password.len() >= SHORT || !password.is_empty() && !in_a_word {
            masked += &text[copied..start];
            masked += "***";
            copied = end;
        }
    }
    masked + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_login_and_its_settings() {
        for (text, shown) in [
            ("x://u:SECRET@h/a?SECRET", "x://h/a"),
            ("x://h/a;password=SECRET", "x://h/a"),
            ("host=h password=SECRET", "host="),
            ("password=SECRET;url=x://h", "password="),
            ("x://u:SEC?RET@h", "x://..."),
        ] {
            assert_eq!(strip_url(text), shown);
        }
    }

    #[test]
    fn only_a_setting_that_names_a_password_is_masked() {
        assert_eq!(mask_password_setting("a=b; Pwd = SECRET"), "a=b; Pwd =...");
        assert_eq!(mask_password_setting("day=1/passwd"), "day=1/passwd");
    }

    #[test]
    fn a_quoted_password_is_masked() {
        assert_eq!(mask_known("bad 'pw', pw", "pw"), "bad '***', ***");
        assert_eq!(mask_known("AUTHhunter2x", "hunter2"), "AUTH***x");
    }

    #[test]
    fn a_short_password_leaves_words_whole() {
        assert_eq!(mask_known("password failed", "a"), "password failed");
        assert_eq!(mask_known("a, text", ""), "a, text");
    }
}
