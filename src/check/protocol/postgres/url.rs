//! What a PostgreSQL URL asks, as libpq reads it. Of the variables, only PGUSER, PGPASSWORD,
//! PGSSLMODE and PGSSLROOTCERT fill its gaps.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Postgres, PostgresTls, SessionKind};
use crate::check::group::GroupContext;
use crate::check::protocol::tls::{NamedFile, TlsParameters, has_ca_cert, take_file};
use crate::check::protocol::{Server, text_variable, variable};
use crate::net::address::Address;
use crate::net::endpoint::Endpoint;
use crate::net::server_url::{Parameters, ServerUrl, choose};
use crate::net::tls::Verify;
use crate::sys::threads;

const PORT: u16 = 5432;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum PgSslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, PgSslMode); 6] = [
    ("disable", PgSslMode::Disable),
    ("allow", PgSslMode::Allow),
    ("prefer", PgSslMode::Prefer),
    ("require", PgSslMode::Require),
    ("verify-ca", PgSslMode::VerifyCa),
    ("verify-full", PgSslMode::VerifyFull),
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
    let name = parameters.take(&["dbname"]).unwrap_or(url.path);

    let session = parameters
        .choose(&["target_session_attrs"], &SESSIONS)?
        .flatten();
    ensure!(
        user.is_some() || session.is_none(),
        "target_session_attrs needs a user, to log in and ask"
    );
    let bindings = [("disable", false), ("prefer", false), ("require", true)];
    let needs_binding = parameters.choose(&["channel_binding"], &bindings)? == Some(true);
    let encryption = encryption(parameters, url.jdbc, needs_binding, group)?;
    refuse_unsupported(parameters)?;

    let postgres = Postgres {
        user,
        password: password.clone(),
        database: Some(name.clone()).filter(|name| !name.is_empty()),
        encryption,
        needs_binding,
        session,
    };
    Ok(Server {
        kind: "postgres",
        addresses,
        name,
        password,
        conversation: Box::new(postgres),
    })
}

/// The parameters `host` and `port` are lists that stand in for the URL's own.
fn addresses(url: &mut ServerUrl) -> Result<Vec<Address>> {
    let list = |text: String| {
        text.split(',')
            .map(|item| item.trim().into())
            .collect::<Vec<String>>()
    };
    let (mut hosts, mut ports): (Vec<String>, Vec<String>) =
        url.hosts.iter().map(|host| split_port(host)).unzip();
    let numeric = url.parameters.take(&["hostaddr"]);
    if let Some(given) = url
        .parameters
        .take(&["host"])
        .or_else(|| numeric.clone().filter(|_| hosts == [""]))
    {
        hosts = list(given);
    } else {
        ensure!(
            numeric.is_none(),
            "the parameter hostaddr is supported only in place of a host"
        );
    }
    if let Some(given) = url.parameters.take(&["port"]) {
        ports = list(given);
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

fn encryption(
    parameters: &mut Parameters,
    jdbc: bool,
    needs_binding: bool,
    group: &GroupContext,
) -> Result<PostgresTls> {
    let roots = take_file(parameters, &["sslrootcert"]);
    let roots = roots.or_else(|| Some(("PGSSLROOTCERT", text_variable("PGSSLROOTCERT")?)));
    let trusts_system = roots.as_ref().is_some_and(|(_, path)| path == "system");
    let by_option = has_ca_cert(group)?;
    let mode = match (mode_in_url(parameters, jdbc)?, text_variable("PGSSLMODE")) {
        (Some(mode), _) => mode,
        (None, Some(mode)) if !by_option => choose("PGSSLMODE", &mode, &MODES)?,
        _ if by_option || trusts_system => PgSslMode::VerifyFull,
        _ => PgSslMode::Prefer,
    };
    let certificate = take_file(parameters, &["sslcert"]);
    let key = take_file(parameters, &["sslkey"]);
    if mode == PgSslMode::Disable {
        ensure!(!needs_binding, "channel_binding=require needs TLS");
        return Ok(PostgresTls::Never);
    }
    ensure!(
        !trusts_system || mode == PgSslMode::VerifyFull,
        "sslrootcert=system needs sslmode=verify-full"
    );
    let roots = if trusts_system {
        None
    } else {
        roots_to_use(roots, mode, group)?
    };
    ensure!(
        mode != PgSslMode::VerifyCa || roots.is_some() || by_option || group.tls()?.insecure,
        "sslmode=verify-ca needs sslrootcert or --ca-cert"
    );
    let verify = match mode {
        PgSslMode::VerifyFull => Verify::Host,
        // libpq checks the issuer in any mode, if it has roots to check against.
        _ if roots.is_some() => Verify::Issuer,
        _ if needs_binding => Verify::Key,
        _ => Verify::Nothing,
    };
    let tls = TlsParameters {
        verify,
        roots,
        certificate,
        key,
        alpn: None,
    }
    .into_tls(group)?;
    Ok(match mode {
        PgSslMode::Allow if !needs_binding => PostgresTls::IfRequired(tls),
        PgSslMode::Prefer if !needs_binding => PostgresTls::IfOffered(tls),
        _ => PostgresTls::Always(tls),
    })
}

/// `ssl` is a switch to JDBC and libpq, which differ on what it means, and a mode to asyncpg.
fn mode_in_url(parameters: &mut Parameters, jdbc: bool) -> Result<Option<PgSslMode>> {
    let on = if jdbc {
        PgSslMode::VerifyFull
    } else {
        PgSslMode::Require
    };
    let switches = [
        ("true", on),
        ("1", on),
        ("false", PgSslMode::Disable),
        ("0", PgSslMode::Disable),
    ];
    let by_switch = parameters.choose(&["ssl"], &[&switches[..], &MODES].concat())?;
    Ok(parameters.choose(&["sslmode"], &MODES)?.or(by_switch))
}

/// As for libpq, a file of roots that is missing matters only to a mode that needs it.
fn roots_to_use(named: NamedFile, mode: PgSslMode, group: &GroupContext) -> Result<NamedFile> {
    if named.is_some() && mode >= PgSslMode::VerifyCa {
        return Ok(named);
    }
    let by_default = || {
        Some((
            "sslrootcert",
            text_variable("HOME")? + "/.postgresql/root.crt",
        ))
    };
    let is_named = named.is_some();
    let Some((name, path)) = named.or_else(by_default) else {
        return Ok(None);
    };
    let file = Path::new(&path).to_owned();
    // A service may make a file that was named, but hardly the one in the home folder.
    let is_there = group.settings.is_awaited(&file)
        || is_named && group.settings.may_appear(&file)
        || threads::within(group.settings.deadline, move || file.exists()).context(name)?;
    Ok(is_there.then_some((name, path)))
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
