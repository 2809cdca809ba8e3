//! The servers that `--for` can ask whether they are ready, each in its own protocol.
//!
//! To add one, write its file and name it in [`PROTOCOLS`]. The file turns a URL into a
//! [`server::Conversation`], and [`ServerProbe`] does the dialling, the lists of hosts and the hiding of passwords.
//! A protocol that only exchanges a line is a row of [`LINE_PROTOCOLS`] instead.

mod amqp;
pub(super) mod dns;
mod grpc;
mod line;
mod mongodb;
mod mysql;
pub(super) mod postgres;
mod redis;
mod rows;
mod server;
mod tls;
mod wire;

use anyhow::{Context, Result, bail, ensure};

use self::line::LINE_PROTOCOLS;
use self::server::ServerProbe;
pub(super) use self::server::{Peer, Server, ServerState};
use super::Probe;
use super::group::GroupContext;
use crate::model::secrets;
use crate::net::endpoint::Endpoint;
use crate::net::server_url::ServerUrl;

struct Protocol {
    /// The first is the usual one. The rest are the server's other names, and those of frameworks.
    schemes: &'static [&'static str],
    /// What may follow a `+` to say how the server is reached.
    variants: &'static [&'static str],
    /// Its URLs come from frameworks too, with `jdbc:` in front or `+driver` behind.
    has_drivers: bool,
    new: fn(ServerUrl, &GroupContext) -> Result<Server>,
}

const PROTOCOLS: &[Protocol] = &[
    Protocol {
        schemes: &[
            "postgres",
            "postgresql",
            "pgsql",
            "psql",
            "postgis",
            "timescale",
            "timescalegis",
            "pdo-pgsql",
            "pdo_pgsql",
        ],
        variants: &[],
        has_drivers: true,
        new: postgres::new,
    },
    Protocol {
        schemes: &[
            "mysql",
            "mariadb",
            "mysql2",
            "mysqli",
            "mysqlgis",
            "mysql-connector",
            "trilogy",
            "pdo-mysql",
            "pdo_mysql",
        ],
        variants: &[],
        has_drivers: true,
        new: mysql::new,
    },
    Protocol {
        schemes: &[
            "redis",
            "rediss",
            "valkey",
            "valkeys",
            "rediscache",
            "hiredis",
        ],
        variants: &["socket", "unix", "cluster", "sentinel"],
        has_drivers: false,
        new: redis::new,
    },
    Protocol {
        schemes: &["mongodb"],
        variants: &[],
        has_drivers: false,
        new: mongodb::new,
    },
    Protocol {
        schemes: &["amqp", "amqps", "pyamqp", "librabbitmq"],
        variants: &[],
        has_drivers: false,
        new: amqp::new,
    },
    Protocol {
        schemes: &["grpc", "grpcs"],
        variants: &[],
        has_drivers: false,
        new: grpc::new,
    },
];

/// `rest` is what follows the colon after `scheme`.
pub(super) fn probe(scheme: &str, rest: &str, group: &GroupContext) -> Result<Box<dyn Probe>> {
    // DNS has no connection and no login, and its URL no host.
    if scheme == "dns" {
        return Ok(Box::new(dns::Dns::new(rest)?));
    }
    Ok(Box::new(ServerProbe::new(server(scheme, rest, group)?)))
}

pub(super) fn server(scheme: &str, rest: &str, group: &GroupContext) -> Result<Server> {
    let without_jdbc = scheme.trim_start_matches("jdbc:");
    let is_jdbc = without_jdbc != scheme;
    // Celery writes these before the URL of a database.
    let without_celery = ["db+", "sqla+"]
        .iter()
        .find_map(|prefix| without_jdbc.strip_prefix(prefix));
    let whole_name = without_celery.unwrap_or(without_jdbc);
    let (name, suffix) = whole_name.split_once('+').unwrap_or((whole_name, ""));
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    if let Some(protocol) = LINE_PROTOCOLS.iter().find(|row| row.scheme == scheme) {
        return protocol.server(ServerUrl::parse(scheme, "", false, rest)?);
    }
    let protocol = PROTOCOLS
        .iter()
        .find(|protocol| protocol.schemes.contains(&name));
    let protocol = protocol.with_context(|| unknown_scheme(scheme, rest))?;
    // These say how to find or reach the server, which a driver's name does not.
    let is_driver = protocol.has_drivers && !matches!(suffix, "srv" | "ssl" | "tls" | "unix");
    if !suffix.is_empty() && !is_driver && !protocol.variants.contains(&suffix) {
        let advice = if suffix == "srv" {
            "name the hosts in"
        } else {
            "write"
        };
        let secure = protocol
            .schemes
            .iter()
            .find(|scheme| scheme.strip_suffix('s') == Some(name));
        let meant = secure
            .filter(|_| matches!(suffix, "ssl" | "tls"))
            .unwrap_or(&name);
        bail!("{scheme}:// is not supported; {advice} {meant}://");
    }
    ensure!(
        !is_jdbc || protocol.has_drivers,
        "jdbc: is understood only for PostgreSQL, MySQL and MariaDB"
    );
    (protocol.new)(ServerUrl::parse(name, suffix, is_jdbc, rest)?, group)
}

fn unknown_scheme(scheme: &str, rest: &str) -> String {
    let address = rest.split('/').next().unwrap_or_default();
    let way_out = if address.is_empty() {
        "to wait for a file, use --file".into()
    } else if secrets::is_plain_address(rest) && Endpoint::parse(address, None).is_ok() {
        format!("to wait for its port, write --for {address}")
    } else {
        "to wait for its port, write --for HOST:PORT".into()
    };
    let known: Vec<&str> = PROTOCOLS
        .iter()
        .map(|protocol| protocol.schemes[0])
        .chain(LINE_PROTOCOLS.map(|row| row.scheme))
        .collect();
    format!(
        "{scheme}:// is not a known scheme; {way_out}. The schemes are {}, dns, http, tcp, unix and file",
        known.join(", ")
    )
}

/// The variable's value, unless it is unset or empty.
fn variable(name: &str) -> Option<Vec<u8>> {
    let value = std::env::var_os(name)?.into_encoded_bytes();
    (!value.is_empty()).then_some(value)
}

fn text_variable(name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&variable(name)?).into())
}
