//! Addresses of databases that are not plain URLs. Each is rewritten as one, or refused with the URL to write.

use anyhow::{Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Target;

/// `None` if `value` is not in one of these forms.
pub(super) fn parse(value: &str) -> Result<Option<Target<'static>>> {
    let protocol = |scheme: &str, rest| {
        let scheme = scheme.into();
        Ok(Some(Target::Protocol { scheme, rest }))
    };
    if let Some(rest) = go_mysql(value) {
        return protocol("mysql", rest);
    }
    if let Some(rest) = value
        .strip_prefix("unix:")
        .filter(|rest| is_redis_socket(rest))
    {
        return protocol("redis+socket", rest.into());
    }
    if super::url_scheme(value).is_some() {
        return Ok(None);
    }
    let lower = value.to_ascii_lowercase();
    if lower
        .strip_prefix("jdbc:")
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    {
        bail!(
            "this kind of JDBC URL is not supported; write jdbc:mysql://HOST,HOST/DATABASE or likewise for mariadb and postgresql, or else HOST:PORT"
        );
    }
    let has_a_scheme = ["://", "dns:", "file:", "unix:"].iter().any(|scheme| {
        lower
            .split('=')
            .next()
            .is_some_and(|start| start.contains(scheme))
    });
    if value.contains('=') && !has_a_scheme {
        bail!(
            "this kind of connection string is not supported; write a URL, as in postgres://USER:PASSWORD@HOST:PORT/DATABASE, mysql://... or redis://..."
        );
    }
    Ok(None)
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Go's `user:password@tcp(host:3306)/db?name=value`. The password is percent-encoded only where
/// `mysql://` stands in front, as for golang-migrate.
fn go_mysql(value: &str) -> Option<String> {
    let after_scheme = value.strip_prefix("mysql://");
    if after_scheme.is_none() && super::url_scheme(value).is_some() {
        return None;
    }
    let dsn = after_scheme.unwrap_or(value);
    let (login, rest) = ["tcp(", "tcp4(", "tcp6(", "unix("]
        .iter()
        .find_map(|network| {
            let without_login = || Some(("", dsn.strip_prefix(network)?));
            dsn.rsplit_once(&format!("@{network}"))
                .or_else(without_login)
        })?;
    let (address, path_and_query) = rest.split_once(')')?;
    let login = match login.split_once(':') {
        _ if after_scheme.is_some() => login.into(),
        Some((user, password)) => format!("{}:{}", encode(user), encode(password)),
        None => encode(login),
    };
    Some(format!("//{login}@{}{path_and_query}", encode(address)))
}

/// redis-py's `unix://user:password@/PATH?db=0`. A plain socket has no login and no parameters.
fn is_redis_socket(rest: &str) -> bool {
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let authority = address
        .strip_prefix("//")
        .and_then(|rest| rest.split('/').next());
    let has_login = authority.is_some_and(|login| login.contains(':') && login.ends_with('@'));
    let mut names = query
        .split('&')
        .filter_map(|pair| Some(pair.split_once('=')?.0));
    has_login || names.any(|name| ["db", "username", "password"].contains(&name))
}
