//! What a PostgreSQL URL asks, as libpq reads it, and with the parameters of other drivers.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::encryption::encryption;
use super::query::PostgresQuery;
use super::{Postgres, SessionKind};
use crate::check::group::GroupContext;
use crate::check::protocol::{Server, text_variable, variable};
use crate::check::query::QueryLanguage;
use crate::net::address::Address;
use crate::net::endpoint::Endpoint;
use crate::net::server_url::{Parameters, ServerUrl};

const PORT: u16 = 5432;

/// Variables that stand for a parameter to libpq. Java's driver reads none of them.
const VARIABLES: [(&str, &str); 4] = [
    ("PGOPTIONS", "options"),
    ("PGCLIENTENCODING", "client_encoding"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGCHANNELBINDING", "channel_binding"),
];

/// Java's `targetServerType`. That driver takes any read-only session for a secondary.
const SERVER_TYPES: [(&str, Option<SessionKind>); 8] = [
    ("any", None),
    ("primary", Some(SessionKind::ReadWrite)),
    ("master", Some(SessionKind::ReadWrite)),
    ("secondary", Some(SessionKind::ReadOnly)),
    ("slave", Some(SessionKind::ReadOnly)),
    ("preferPrimary", None),
    ("preferSecondary", None),
    ("preferSlave", None),
];

const SESSIONS: [(&str, Option<SessionKind>); 6] = [
    ("any", None),
    ("read-write", Some(SessionKind::ReadWrite)),
    ("read-only", Some(SessionKind::ReadOnly)),
    ("primary", Some(SessionKind::Primary)),
    ("standby", Some(SessionKind::Standby)),
    ("prefer-standby", None),
];

pub(in crate::check::protocol) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    url.take_login_parameters();
    let addresses = addresses(&mut url)?;
    let parameters = &mut url.parameters;
    let user = url.user.or_else(|| text_variable("PGUSER"));
    let password = url.password.filter(|password| !password.is_empty());
    let password = password.or_else(|| variable("PGPASSWORD"));
    let libpq_variable = |name| text_variable(name).filter(|_| !url.jdbc);
    let in_path = Some(url.path).filter(|path| !path.is_empty());
    let database = parameters.take(&["dbname", "database"]).or(in_path);
    let database = database.or_else(|| libpq_variable("PGDATABASE"));
    for (variable, parameter) in VARIABLES {
        if let Some(value) = libpq_variable(variable) {
            parameters.set_default(parameter, value);
        }
    }

    let session = parameters
        .choose(&["target_session_attrs"], &SESSIONS)?
        .flatten();
    ensure!(
        user.is_some() || session.is_none(),
        "target_session_attrs needs a user, to log in and ask"
    );
    let server_type = parameters.choose(&["targetServerType"], &SERVER_TYPES)?;
    let query = group.query(QueryLanguage::Sql)?;
    if query.is_some() {
        ensure!(user.is_some(), "--query needs a user, to log in and ask");
        // The query's own text is in UTF-8, whatever the application's would be in.
        parameters.take(&["client_encoding"]);
        parameters.set_default("client_encoding", "UTF8".into());
    }
    let schema = parameters.take(&["schema"]);
    let startup_settings = startup_settings(parameters);
    let bindings = [("disable", false), ("prefer", false), ("require", true)];
    let needs_binding = parameters.choose(&["channel_binding"], &bindings)? == Some(true);
    let encryption = encryption(parameters, url.jdbc, needs_binding, group)?;
    refuse_unsupported(parameters)?;

    let postgres = Postgres {
        user,
        password: password.clone(),
        database: database.clone(),
        startup_settings,
        encryption,
        needs_binding,
        session: session.or(server_type.flatten()),
        query: query.map(|query| PostgresQuery { query, schema }),
    };
    Ok(Server {
        kind: "postgres",
        addresses,
        name: database.unwrap_or_default(),
        password,
        conversation: Box::new(postgres),
    })
}

/// What the drivers pass on with the login, and so what a server or a pooler may refuse it for.
fn startup_settings(parameters: &mut Parameters) -> Vec<(&'static str, String)> {
    // Drivers other than libpq read a `+` as a space, and no option begins with `-c+`.
    let with_spaces = |options: String| match options.starts_with("-c+") || options.contains("+-") {
        true => options.replace('+', " "),
        false => options,
    };
    let is_on = |value: &String| !["0", "false", "off", "no"].contains(&&*value.to_lowercase());
    let settings = [
        ("options", parameters.take(&["options"]).map(with_spaces)),
        (
            "search_path",
            parameters.take(&["currentSchema", "search_path"]),
        ),
        (
            "client_encoding",
            parameters
                .take(&["client_encoding"])
                .filter(|name| name != "auto"),
        ),
        (
            "replication",
            parameters.take(&["replication"]).filter(is_on),
        ),
    ];
    let given = |(name, value): (_, Option<_>)| Some((name, value?));
    settings.into_iter().filter_map(given).collect()
}

/// The parameters `host` and `port` are lists that stand in for the URL's own.
fn addresses(url: &mut ServerUrl) -> Result<Vec<Address>> {
    let mut list = |name| -> Vec<String> {
        // SQLAlchemy repeats the parameter, where libpq puts commas.
        let values = url.parameters.take_all(&[name]);
        let items = values.iter().flat_map(|value| value.split(','));
        items.map(|item| item.trim().into()).collect()
    };
    let (named, numeric, listed_ports) = (list("host"), list("hostaddr"), list("port"));
    let (mut hosts, mut ports): (Vec<String>, Vec<String>) =
        url.hosts.iter().map(|host| split_port(host)).unzip();
    if !named.is_empty() {
        hosts = named;
    } else if !numeric.is_empty() {
        ensure!(
            hosts == [""],
            "the parameter hostaddr is supported only in place of a host"
        );
        hosts = numeric;
    }
    if !listed_ports.is_empty() {
        ports = listed_ports;
    }
    ensure!(
        ports.len() == 1 || ports.len() == hosts.len(),
        "there must be one port, or one for each host"
    );
    hosts
        .iter()
        .zip(ports.iter().cycle())
        .map(|(host, port)| address(host, port))
        .collect()
}

fn split_port(host: &str) -> (String, String) {
    match host.rsplit_once(':') {
        Some((name, port)) if !host.ends_with(']') && !port.contains('/') => {
            (name.into(), port.into())
        }
        _ => (host.into(), String::new()),
    }
}

fn address(host: &str, port: &str) -> Result<Address> {
    let port = if port.is_empty() {
        Some(PORT)
    } else {
        port.parse().ok().filter(|&port| port > 0)
    };
    let port = port.context("the port must be a number from 1 to 65535")?;
    if host.starts_with('/') {
        return Address::unix(Path::new(host).join(format!(".s.PGSQL.{port}")));
    }
    // In a parameter, an IPv6 address has no brackets.
    let is_bare = host.parse::<std::net::Ipv6Addr>().is_ok();
    let host = if is_bare {
        format!("[{host}]")
    } else {
        host.into()
    };
    Endpoint::parse(&host, Some(port)).map(Address::tcp)
}

/// Some parameters are harmless with the values that say what we do anyway.
fn refuse_unsupported(parameters: &mut Parameters) -> Result<()> {
    parameters.choose(&["gssencmode"], &[("disable", ()), ("prefer", ())])?;
    parameters.choose(&["sslnegotiation"], &[("postgres", ())])?;
    parameters.choose(&["sslsni"], &[("1", ())])?;
    parameters.choose(&["sslcompression"], &[("0", ())])?;
    parameters.choose(
        &["ssl_min_protocol_version"],
        &[("TLSv1", ()), ("TLSv1.1", ()), ("TLSv1.2", ())],
    )?;
    ensure!(
        parameters.take(&["service"]).is_none(),
        "the parameter service is not supported"
    );
    parameters.refuse_unknown_security()
}
