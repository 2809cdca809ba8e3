//! `--for`: tells from an address, as people already have it, which kind of check it asks for.

mod dsn;
mod variable;

use std::path::{Component, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use percent_encoding::percent_decode_str;

use super::group::GroupContext;
use super::kind::ProbeList;
use super::{Probe, file, http, tcp, unix};
use crate::model::{secrets, words};
use crate::net::endpoint::NOT_EXPANDED;
use crate::sys::files::path_from_bytes;

const URL_LIST: &str = "a URL cannot be part of a list; give each its own --for";

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when TARGET is ready: HOST:PORT, a list of those, dns:NAME, or a URL of http, postgres, mysql,
    /// redis, redis+cluster, redis+sentinel, mongodb, amqp, grpc, smtp, ssh, nats, memcached, unix or file, or libpq's 'host=db dbname=app'. env:NAME takes it from that variable, or from the file that
    /// NAME_FILE names
    #[arg(id = "for", long = "for", value_name = "TARGET", value_hint = ValueHint::Url)]
    targets: Vec<String>,
}

/// One address, sorted by its scheme.
#[derive(Debug, PartialEq)]
pub(super) enum Target<'a> {
    Tcp(&'a str),
    Http(&'a str),
    Unix(PathBuf),
    File(PathBuf),
    /// The scheme is in lower case, with any `jdbc:` and driver. `rest` follows its colon.
    Protocol {
        scheme: String,
        rest: String,
    },
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        let of_text = |text: &str| -> Result<ProbeList> {
            let targets = parse(text)?.into_iter();
            targets.map(|target| probe(target, group)).collect()
        };
        let of_value = |(index, value): (usize, &String)| {
            let by_place = || format!("invalid --for number {}", index + 1);
            match variable::name(value).with_context(by_place)? {
                Some(name) => variable::read(name, group.settings.deadline)
                    .and_then(|text| of_text(&text))
                    .with_context(|| format!("invalid --for env:{name}")),
                None if secrets::is_plain_address(value) => of_text(value)
                    .with_context(|| format!("invalid --for: '{}'", words::escape(value))),
                None => of_text(value).with_context(by_place),
            }
        };
        self.targets.iter().enumerate().map(of_value).collect()
    }

    /// The files among the targets, but for those behind `env:`, whose own file can be read only once.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let targets = self.targets.iter().filter_map(|value| parse(value).ok());
        targets.flatten().filter_map(|target| match target {
            Target::File(path) => Some(path),
            _ => None,
        })
    }
}

pub(super) fn probe(target: Target, group: &GroupContext) -> Result<Box<dyn Probe>> {
    Ok(match target {
        Target::Tcp(text) => Box::new(group.options.tcp.probe(tcp::parse(text)?, group)?),
        Target::Http(url) => http::probe(url, group)?,
        Target::Unix(path) => Box::new(unix::Unix::new(path)?),
        Target::File(path) => Box::new(file::probe(path, group)),
        #[cfg(feature = "protocols")]
        Target::Protocol { scheme, rest } => super::protocol::probe(&scheme, &rest, group)?,
        #[cfg(not(feature = "protocols"))]
        Target::Protocol { .. } => bail!(
            "no such scheme: this smartdelay was built without its 'protocols' feature, which has the databases, brokers, gRPC and DNS"
        ),
    })
}

/// A URL is one target. Anything else may be a list.
pub(super) fn parse(value: &str) -> Result<Vec<Target<'_>>> {
    // An editor on Windows may have put a byte-order mark before it.
    let value = value.trim_start_matches('\u{FEFF}').trim();
    let items = value.split(|c: char| c == ',' || c.is_whitespace());
    let items: Vec<&str> = items.filter(|item| !item.is_empty()).collect();
    ensure!(!items.is_empty(), "it is empty (is a variable unset?)");
    // Spring's reactive drivers take the usual URL behind a prefix.
    let prefixes = ["r2dbc:pool:", "r2dbc:"];
    let url = prefixes
        .iter()
        .find_map(|prefix| value.strip_prefix(prefix));
    let value = url.filter(|url| url.contains("://")).unwrap_or(value);
    ensure!(!is_url_list(value), URL_LIST);
    if let Some(target) = dsn::parse(value)? {
        return Ok(vec![target]);
    }
    if !value.contains("://") {
        return items.into_iter().map(parse_item).collect();
    }
    ensure!(
        !items[1..].iter().any(|item| url_scheme(item).is_some()),
        URL_LIST
    );
    let Some(scheme) = url_scheme(value) else {
        ensure!(
            !value.starts_with(['"', '\'']),
            "it begins with a quotation mark"
        );
        bail!("it does not begin with a scheme, such as postgres://");
    };
    Ok(vec![by_scheme(value, scheme)?])
}

/// Whether a second URL follows the first, as in `http://a/|http://b/`. To a parser that is one URL
/// with an odd path, and only its first server would be asked.
pub(super) fn is_url_list(value: &str) -> bool {
    // Once a URL stands in the path or the query, as in `?from=http://a,http://b`, others may too.
    let mut is_nested = false;
    for (colon, _) in value.match_indices("://") {
        let before = value[..colon].trim_end_matches(is_scheme_character);
        let before = before.strip_suffix("jdbc:").unwrap_or(before);
        let before = before.trim_end_matches(['"', '\'']);
        if before.ends_with(char::is_whitespace)
            || !is_nested && before.ends_with(['|', ',', ';', '&'])
        {
            return true;
        }
        is_nested |= !before.is_empty();
    }
    false
}

fn is_scheme_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-._".contains(c)
}

/// What stands before `://`, if that can be a scheme.
fn url_scheme(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once("://")?;
    let name = match scheme.split_once(':') {
        Some((prefix, name)) if prefix.eq_ignore_ascii_case("jdbc") => name,
        _ => scheme,
    };
    (!name.is_empty() && name.chars().all(is_scheme_character)).then_some(scheme)
}

fn parse_item(item: &str) -> Result<Target<'_>> {
    let (word, rest) = item.split_once(':').unwrap_or(("", item));
    let is_port = !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    match &*word.to_ascii_lowercase() {
        "tcp" => Ok(Target::Tcp(rest)),
        "env" if !is_port => bail!("env:NAME must be the whole value of a --for"),
        "dns" | "unix" | "file" if !is_port => by_scheme(item, word),
        _ if item.starts_with('$') => bail!(NOT_EXPANDED),
        _ if item.starts_with(['/', '.', '~']) || word.is_empty() && item.contains('/') => {
            bail!("a path needs its scheme: file:///PATH or unix:///PATH, or else --file or --unix")
        }
        _ if item.contains('/') => bail!("a URL needs its scheme, such as http://"),
        _ if word.is_empty() && !is_port => {
            bail!("the port is missing; write HOST:PORT, or dns:NAME, file:///PATH or unix:///PATH")
        }
        _ => Ok(Target::Tcp(item)),
    }
}

/// `text` begins with `scheme` and a colon.
fn by_scheme<'a>(text: &'a str, scheme: &str) -> Result<Target<'a>> {
    let rest = &text[scheme.len() + 1..];
    let scheme = scheme.to_ascii_lowercase();
    Ok(match &*scheme {
        "tcp" => Target::Tcp(rest.trim_matches('/')),
        "http" | "https" => Target::Http(text),
        "unix" => Target::Unix(path(rest)?),
        "file" => Target::File(path(rest)?),
        _ => Target::Protocol {
            scheme,
            rest: rest.into(),
        },
    })
}

/// As in Docker's addresses, what follows `//` is a path, and a relative one if no slash begins it.
fn path(rest: &str) -> Result<PathBuf> {
    let path = rest.strip_prefix("//").unwrap_or(rest);
    let path = rest
        .strip_prefix("//localhost")
        .filter(|path| path.starts_with('/'))
        .unwrap_or(path);
    let bytes: Vec<u8> = percent_decode_str(path).collect();
    ensure!(
        !bytes.is_empty(),
        "the path is empty (is a variable unset?)"
    );
    ensure!(!bytes.contains(&0), "the path holds %00");
    // In file:///C:/a, the slash before the drive is no part of the path.
    let after_slash = bytes
        .strip_prefix(b"/")
        .map(|rest| path_from_bytes(rest.into()));
    let has_drive = |path: &PathBuf| matches!(path.components().next(), Some(Component::Prefix(_)));
    Ok(after_slash
        .filter(has_drive)
        .unwrap_or_else(|| path_from_bytes(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_and_digits_is_a_host_and_a_port() {
        for text in ["redis:6379", "dns:53", "unix:1", "file:2", "http:80"] {
            assert_eq!(parse(text).unwrap(), [Target::Tcp(text)]);
        }
        assert_eq!(parse("tcp:80").unwrap(), [Target::Tcp("80")]);
    }

    #[test]
    fn a_list_is_split_at_commas_and_white_space() {
        let expected = ["a:1", "b:2", "3", "[::1]:4"].map(Target::Tcp);
        assert_eq!(parse(" a:1, tcp:b:2\r\n3,,[::1]:4,").unwrap(), expected);
    }

    #[test]
    fn a_url_may_hold_commas_and_another_url() {
        for url in ["http://h/a,b", "http://h/?next=http://other/"] {
            assert_eq!(parse(url).unwrap(), [Target::Http(url)]);
        }
    }

    #[test]
    fn a_path_is_percent_decoded() {
        for url in ["file:///a%20b", "FILE://localhost/a b", "file:/a%20b"] {
            assert_eq!(parse(url).unwrap(), [Target::File("/a b".into())]);
        }
    }
}
