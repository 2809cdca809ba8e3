//! Addresses of databases that are not plain URLs. Each is rewritten as one, or refused with the URL to write.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Target;

/// `None` if `value` is not in one of these forms.
pub(super) fn parse(value: &str) -> Result<Option<Target<'static>>> {
    let protocol = |scheme: &str, rest| {
        let scheme = scheme.into();
        Ok(Some(Target::Protocol { scheme, rest }))
    };
    if is_libpq(value) {
        return protocol("postgres", libpq(value)?);
    }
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

/// Whether libpq 18 knows it.
fn is_keyword(word: &str) -> bool {
    const KEYWORDS: &str = "host hostaddr port dbname user password passfile require_auth channel_binding connect_timeout \
        client_encoding options application_name fallback_application_name keepalives keepalives_idle keepalives_interval \
        keepalives_count tcp_user_timeout replication gssencmode sslmode requiressl sslnegotiation sslcompression sslcert \
        sslkey sslkeylogfile sslpassword sslcertmode sslrootcert sslcrl sslcrldir sslsni requirepeer \
        ssl_min_protocol_version ssl_max_protocol_version min_protocol_version max_protocol_version krbsrvname gsslib \
        gssdelegation scram_client_key scram_server_key service target_session_attrs load_balance_hosts oauth_issuer \
        oauth_client_id oauth_client_secret oauth_scope";
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// Whether it begins as libpq's `host=db dbname=app` does. .NET's strings have a `;` after a value.
pub(super) fn is_libpq(value: &str) -> bool {
    value.split_once('=').is_some_and(|(keyword, rest)| {
        let keyword = keyword.trim_end();
        let first_value = rest.split_whitespace().next().unwrap_or_default();
        is_keyword(keyword) && (keyword == "password" || !first_value.contains(';'))
    })
}

/// libpq's pairs, as the query of a URL.
fn libpq(mut text: &str) -> Result<String> {
    let mut pairs = Vec::new();
    while !text.is_empty() {
        let pair = text
            .split_once('=')
            .map(|(keyword, rest)| (keyword.trim_end(), rest));
        let (keyword, rest) = pair
            .filter(|(keyword, _)| !keyword.is_empty() && !keyword.contains(char::is_whitespace))
            .context("a word has no '=' after it; put a value with spaces in single quotes")?;
        // The word is not shown, since it may be the rest of a password.
        ensure!(
            is_keyword(keyword),
            "a word before '=' is no keyword of libpq; the usual ones are host, port, user, password and dbname"
        );
        let (value, rest) = libpq_value(rest.trim_start())?;
        // Of a repeated keyword the last counts, where a URL's `host` would make a list.
        pairs.retain(|(earlier, _)| *earlier != keyword);
        pairs.push((keyword, value));
        text = rest.trim_start();
    }
    let encoded = pairs
        .iter()
        .map(|(keyword, value)| format!("{}={}", encode(keyword), encode(value)));
    Ok(format!("//?{}", encoded.collect::<Vec<_>>().join("&")))
}

/// A value without its quotes and backslashes, and what follows it.
fn libpq_value(text: &str) -> Result<(String, &str)> {
    let inside_quotes = text.strip_prefix('\'');
    let is_quoted = inside_quotes.is_some();
    let mut chars = inside_quotes.unwrap_or(text).chars();
    let mut value = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' => value.extend(chars.next()),
            '\'' if is_quoted => return Ok((value, chars.as_str())),
            _ if c.is_ascii_whitespace() && !is_quoted => return Ok((value, chars.as_str())),
            _ => value.push(c),
        }
    }
    ensure!(!is_quoted, "a quoted value has no closing quote");
    Ok((value, ""))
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
