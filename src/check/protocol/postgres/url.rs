//! What a PostgreSQL URL asks, as libpq reads it, and with the parameters of other drivers.

use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::encryption::encryption;
use super::passfile::Passfile;
use super::query::PostgresQuery;
use super::{Postgres, SessionKind};
use crate::check::group::GroupContext;
use crate::check::protocol::{Server, text_variable, variable};
use crate::check::query::QueryLanguage;
use crate::net::address::Address;
use crate::net::dial::Dialler;
use crate::net::endpoint::{Endpoint, NOT_EXPANDED};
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
    let is_jdbc = url.jdbc;
    let libpq_variable = |name| text_variable(name).filter(|_| !is_jdbc);
    // Java's driver knows no `hostaddr`.
    let mut numeric = url.parameters.take_all(&["hostaddr"]);
    numeric.retain(|_| !is_jdbc);
    if numeric.is_empty() {
        numeric.extend(libpq_variable("PGHOSTADDR"));
    }
    let numeric = split(numeric);
    // An address can stand in for its host's name.
    let addresses_as_names = (!numeric.is_empty()).then(|| numeric.join(","));
    let default_hosts = libpq_variable("PGHOST").or(addresses_as_names);
    let hosts = hosts(&mut url, default_hosts, libpq_variable("PGPORT"))?;
    ensure!(
        numeric.is_empty() || numeric.len() == hosts.len(),
        "hostaddr, or else PGHOSTADDR, must have one address for each host"
    );
    let address_of = |(index, (host, port)): (usize, &(String, u16))| {
        address(
            host,
            numeric.get(index).filter(|one| !one.is_empty()),
            *port,
        )
    };
    let addresses = hosts
        .iter()
        .enumerate()
        .map(address_of)
        .collect::<Result<_>>()?;
    let parameters = &mut url.parameters;
    let user = url.user.or_else(|| text_variable("PGUSER"));
    let password = url.password.filter(|password| !password.is_empty());
    let password = password.or_else(|| variable("PGPASSWORD"));
    let in_path = Some(url.path).filter(|path| !path.is_empty());
    let database = parameters.take(&["dbname", "database"]).or(in_path);
    let database = database.or_else(|| libpq_variable("PGDATABASE"));
    // Messages show the name, and a URL may hold a password.
    ensure!(
        !database.as_ref().is_some_and(|name| name.contains("://")),
        "the database's name, in dbname or PGDATABASE, is a URL; give that URL as the target"
    );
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
    let passfile = passfile(parameters);
    refuse_unsupported(parameters)?;

    let postgres = Postgres {
        user,
        password: password.clone(),
        passfile,
        hosts,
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

fn passfile(parameters: &mut Parameters) -> Option<Passfile> {
    let named = parameters
        .take(&["passfile"])
        .or_else(|| text_variable("PGPASSFILE"));
    let is_named = named.is_some();
    let path = named
        .map(Into::into)
        .or_else(crate::sys::files::libpq_passfile)?;
    Some(Passfile { path, is_named })
}

/// Each host with its port. The parameters `host` and `port` are lists that stand in for the URL's
/// own, and the defaults are lists for where it has none.
fn hosts(
    url: &mut ServerUrl,
    default_hosts: Option<String>,
    default_ports: Option<String>,
) -> Result<Vec<(String, u16)>> {
    let [named, listed_ports] =
        ["host", "port"].map(|name| split(url.parameters.take_all(&[name])));
    let (mut hosts, mut ports): (Vec<String>, Vec<String>) =
        url.hosts.iter().map(|host| split_port(host)).unzip();
    if !named.is_empty() {
        hosts = named;
    } else if let Some(list) = default_hosts.filter(|_| hosts == [""]) {
        hosts = split(vec![list]);
    }
    let mut port_source = "the port";
    if !listed_ports.is_empty() {
        ports = listed_ports;
    } else if let Some(list) = default_ports.filter(|_| ports == [""]) {
        ports = split(vec![list]);
        port_source = "PGPORT";
    }
    ensure!(
        ports.len() == 1 || ports.len() == hosts.len(),
        "there must be one port, or one for each host"
    );
    let with_port = |(host, listed_port): (&String, &String)| {
        // SQLAlchemy also writes `host=NAME:PORT`.
        let (host, own_port) = split_port(host);
        let port = match [&own_port, listed_port]
            .into_iter()
            .find(|port| !port.is_empty())
        {
            Some(port) if port.contains('$') => bail!(NOT_EXPANDED),
            Some(port) => port.parse().ok().filter(|&port| port > 0),
            None => Some(PORT),
        };
        let host = host.trim_matches(['[', ']']).into();
        Ok((
            host,
            port.with_context(|| format!("{port_source} must be a number from 1 to 65535"))?,
        ))
    };
    hosts
        .iter()
        .zip(ports.iter().cycle())
        .map(with_port)
        .collect()
}

/// SQLAlchemy repeats a parameter, where libpq puts commas.
fn split(values: Vec<String>) -> Vec<String> {
    let items = values.iter().flat_map(|value| value.split(','));
    items.map(|item| item.trim().into()).collect()
}

/// In a parameter or a variable, an IPv6 address has no brackets, and so no port.
fn split_port(host: &str) -> (String, String) {
    let is_whole = host.ends_with(']') || host.parse::<Ipv6Addr>().is_ok();
    match host.rsplit_once(':') {
        Some((name, port)) if !is_whole && !port.contains('/') => (name.into(), port.into()),
        _ => (host.into(), String::new()),
    }
}

/// `numeric` is the host's `hostaddr`, which is dialled in its place.
fn address(host: &str, numeric: Option<&String>, port: u16) -> Result<Address> {
    let route = numeric.map(|numeric| Endpoint::from_parts(numeric, port));
    match (host.starts_with('/'), route.transpose()?) {
        (true, None) => Address::unix(Path::new(host).join(format!(".s.PGSQL.{port}"))),
        (true, Some(route)) => Ok(Address::tcp(route)),
        (false, route) => {
            let mut dialler = Dialler::new(Endpoint::from_parts(host, port)?);
            dialler.route = route;
            Ok(Address::Tcp(dialler))
        }
    }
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
