//! The URLs of databases and brokers: `scheme://user:password@host:port,host:port/path?name=value`.
//!
//! They are not RFC 3986's, which has no lists of hosts. As for libpq, a `#` is an ordinary
//! character, and a password may hold an `@`. No error here quotes the text.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use super::address::Address;
use super::endpoint::Endpoint;
use crate::model::secrets;

/// A parameter whose name holds one of these is about TLS, logging in, or the way to the server.
const SECURITY_WORDS: [&str; 15] = [
    "ssl",
    "tls",
    "cert",
    "keyfile",
    "keystore",
    "truststore",
    "auth",
    "pass",
    "krb",
    "gss",
    "sasl",
    "rsa",
    "requirepeer",
    "socketfactory",
    "proxyhost",
];

pub struct ServerUrl {
    /// In lower case, without `jdbc:` or a driver.
    pub scheme: String,
    /// What followed a `+` in the scheme, or nothing.
    pub variant: String,
    /// It began with `jdbc:`.
    pub jdbc: bool,
    /// `None` if it is missing or empty.
    pub user: Option<String>,
    /// `Some` if there was a colon after the user.
    pub password: Option<Vec<u8>>,
    /// Each as written, with its port.
    pub hosts: Vec<String>,
    /// Without its leading slash.
    pub path: String,
    pub parameters: Parameters,
}

impl ServerUrl {
    /// `rest` is what follows `://`.
    pub fn parse(scheme: &str, variant: &str, jdbc: bool, rest: &str) -> Result<Self> {
        let (credentials, rest) = split_credentials(rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        // MongoDB's drivers still take the older separator.
        let query = &match scheme == "mongodb" && !query.contains('&') {
            true => query.replace(';', "&"),
            false => query.into(),
        };
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(
            !path.contains('@') && !has_stray_at_sign(query),
            "an '@' stands after the host; write a password's '/' as %2F and its '?' as %3F, and any other '@' as %40"
        );
        let (user, password) = match credentials.split_once(':') {
            Some((user, password)) => (user, Some(percent_decode_str(password).collect())),
            None => (credentials, None),
        };
        let (user, path) = (decode(user)?, decode(path)?);
        // In `db:1;password=x@y`, a port and settings read as the password.
        let port_and_settings = credentials
            .split_once(':')
            .map(|(_, rest)| rest)
            .filter(|rest| {
                rest.split_once(';')
                    .is_some_and(|(port, _)| port.parse::<u16>().is_ok())
            });
        // The server would take the password for a part of a name, and write it to its log.
        ensure!(
            [&user, port_and_settings.unwrap_or_default(), hosts, &path]
                .iter()
                .all(|name| secrets::password_setting(name).is_none())
                && !query.split('&').any(has_swallowed_setting),
            "settings go after a '?', with '&' between them, as in ?user=NAME&password=WORD; write a value's ';' as %3B"
        );
        // Java's drivers decode a query as a form, all but MariaDB's.
        let is_form = jdbc && scheme != "mariadb";
        Ok(Self {
            scheme: scheme.into(),
            variant: variant.into(),
            jdbc,
            user: Some(user).filter(|user| !user.is_empty()),
            password,
            hosts: hosts
                .split(',')
                .map(|host| decode(host.trim()))
                .collect::<Result<_>>()?,
            path,
            parameters: Parameters::parse(query, is_form)?,
        })
    }

    /// Lets the parameters `user` and `password` stand for those before the `@`.
    pub fn take_login_parameters(&mut self) {
        if let Some(user) = self.parameters.take(&["user", "username"]) {
            self.user = Some(user);
        }
        if let Some(password) = self.parameters.take(&["password"]) {
            self.password = Some(password.into());
        }
    }

    /// A host that begins with a slash is a Unix socket.
    pub fn addresses(&self, default_port: Option<u16>) -> Result<Vec<Address>> {
        let address = |host: &String| {
            if host.starts_with('/') {
                return Address::unix(host.into());
            }
            ensure!(!host.is_empty(), "the host is empty (is a variable unset?)");
            Endpoint::parse(host, default_port).map(Address::tcp)
        };
        self.hosts.iter().map(address).collect()
    }
}

/// What stands before the `@`, and what after. An `@` in a parameter's value does not count.
fn split_credentials(text: &str) -> (&str, &str) {
    let mut authority = text.split('/').next().unwrap_or_default();
    if let Some((before, query)) = authority.split_once('?')
        && !has_stray_at_sign(query)
    {
        authority = before;
    }
    match authority.rfind('@') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => ("", text),
    }
}

/// An `@` is at home in a parameter that holds a name or a password. In any other it is more likely
/// the end of a password whose start would be read, and shown, as the host.
fn has_stray_at_sign(query: &str) -> bool {
    let may_have_one = |name: &str| {
        let name = normalize(name);
        !name.contains('@')
            && ["user", "password", "name", "options", "host"]
                .iter()
                .any(|word| name.ends_with(word))
    };
    let mut with_one = query.split('&').filter(|pair| pair.contains('@'));
    with_one.any(|pair| {
        !pair
            .split_once('=')
            .is_some_and(|(name, _)| may_have_one(name))
    })
}

/// Whether a setting follows another separator than `&`, as in `timeout=5?sslmode=require`, and so
/// would be ignored with the parameter that it has become a part of.
fn has_swallowed_setting(pair: &str) -> bool {
    let (name, value) = pair.split_once('=').unwrap_or_default();
    let is_free_text = ["password", "options", "variables", "command", "sql"]
        .iter()
        .any(|word| normalize(name).ends_with(word));
    let after_separator = value.split_once([';', '?']).map(|(_, rest)| rest);
    !is_free_text && after_separator.is_some_and(|rest| rest.contains('='))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    let decoded = decoded
        .ok()
        .context("a part is not UTF-8 once it is percent-decoded")?;
    // It would end a name early in most of these protocols.
    ensure!(!decoded.contains('\0'), "a part holds %00");
    Ok(decoded.into())
}

/// A URL's query. Drivers spell one name as `sslMode`, `ssl-mode` or `ssl_mode`, so names are
/// compared without case and separators. Errors show a name as the caller wrote it.
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// In a form, `+` is a space.
    fn parse(query: &str, is_form: bool) -> Result<Self> {
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = if is_form {
                value.replace('+', " ")
            } else {
                value.into()
            };
            Ok((decode(name)?, decode(&value)?))
        };
        query.split('&').map(pair).collect::<Result<_>>().map(Self)
    }

    /// Removes the parameter that goes by any of `names`, and gives its last value that is not empty.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        self.take_all(names).pop()
    }

    /// As [`Self::take`], for a parameter that may be repeated to make a list.
    pub fn take_all(&mut self, names: &[&str]) -> Vec<String> {
        let taken = self.0.extract_if(.., |(name, _)| {
            names
                .iter()
                .any(|wanted| normalize(wanted) == normalize(name))
        });
        taken
            .map(|(_, value)| value)
            .filter(|value| !value.is_empty())
            .collect()
    }

    /// Gives a parameter the `value` that it has unless the URL sets it.
    pub fn set_default(&mut self, name: &str, value: String) {
        self.0.insert(0, (name.into(), value));
    }

    /// As [`Self::take`], for a value that must be one of `choices`.
    pub fn choose<T: Copy>(&mut self, names: &[&str], choices: &[(&str, T)]) -> Result<Option<T>> {
        let value = self.take(names);
        value
            .map(|value| choose(names[0], &value, choices))
            .transpose()
    }

    pub fn switch(&mut self, names: &[&str]) -> Result<Option<bool>> {
        let choices = [("true", true), ("false", false), ("1", true), ("0", false)];
        self.choose(names, &choices)
    }

    /// Refuses any parameter on TLS or the login that has not been taken. To ignore one could make the
    /// check pass where the real client fails.
    pub fn refuse_unknown_security(&self) -> Result<()> {
        for (name, value) in &self.0 {
            let normalized = normalize(name);
            if !value.is_empty() && SECURITY_WORDS.iter().any(|word| normalized.contains(word)) {
                // What follows an unescaped '&' in a password would be read as a name.
                let is_word = name
                    .chars()
                    .all(|c| c.is_ascii_alphabetic() || "-_.".contains(c));
                let name = if is_word {
                    name
                } else {
                    "on TLS or logging in"
                };
                bail!("the parameter {name} is not supported");
            }
        }
        Ok(())
    }
}

/// The choice that `value` spells, in any case and with any separators.
pub fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices
        .iter()
        .find(|(word, _)| normalize(word) == normalize(value))
    {
        Some(&(_, choice)) => Ok(choice),
        None => {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            bail!("{name} must be one of: {}", words.join(", "))
        }
    }
}

fn normalize(name: &str) -> String {
    name.trim().replace(['-', '_'], "").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rest: &str) -> ServerUrl {
        ServerUrl::parse("postgres", "", false, rest).unwrap()
    }

    #[test]
    fn a_password_may_hold_what_libpq_allows() {
        for password in ["p@ss", "p#ss", "p?ss", "p?s=s", "p:ss", "p,ss", "100%"] {
            let url = parse(&format!("me:{password}@db:1/app"));
            assert_eq!(url.password.unwrap(), password.as_bytes());
            assert_eq!(url.hosts, ["db:1"]);
        }
    }

    #[test]
    fn an_at_sign_in_a_parameter_is_no_login() {
        for rest in [
            "db:1?user=me@corp",
            "db:1/?user=me@corp",
            "x@db:1?user=me@corp",
        ] {
            let mut url = parse(rest);
            url.take_login_parameters();
            assert_eq!(url.user.unwrap(), "me@corp");
            assert_eq!(url.hosts, ["db:1"]);
        }
    }

    #[test]
    fn a_slash_in_a_password_is_refused() {
        for rest in ["me:20/word@db/app", "me:20/wo?rd@db/app"] {
            assert!(ServerUrl::parse("postgres", "", false, rest).is_err());
        }
    }

    #[test]
    fn a_parameter_goes_by_any_spelling_and_the_last_counts() {
        let mut url = parse("db?ssl-mode=a&sslMode=b&ssl_mode=");
        assert_eq!(url.parameters.take(&["sslmode"]).unwrap(), "b");
        assert!(url.parameters.refuse_unknown_security().is_ok());
    }
}
