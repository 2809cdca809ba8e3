//! What a Redis URL asks, in the words of redis-cli, redis-py, Celery and Symfony.

use anyhow::{Context, Result, ensure};

use super::{Deployment, Redis};
use crate::check::group::GroupContext;
use crate::check::protocol::tls::{TlsParameters, take_file};
use crate::check::protocol::{Server, variable};
use crate::check::query::QueryLanguage;
use crate::net::server_url::ServerUrl;
use crate::net::tls::{Tls, Verify};

pub(in crate::check::protocol) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    // To redis-cli, a lone word before the `@` is the password.
    if url.password.is_none() {
        url.password = url.user.take().map(String::into_bytes);
    }
    url.take_login_parameters();
    let is_socket = matches!(&*url.variant, "socket" | "unix") || url.path.ends_with(".sock");
    if is_socket && url.hosts == [""] && !url.path.is_empty() {
        url.hosts = vec![format!("/{}", std::mem::take(&mut url.path))];
    }
    let (deployment, default_port) = match &*url.variant {
        "cluster" => (Deployment::Cluster, 6379),
        "sentinel" => (Deployment::Sentinels(take_master(&mut url)?), 26379),
        _ => (Deployment::Single, 6379),
    };
    let addresses = url.addresses(Some(default_port))?;
    let password = url.password.take().filter(|password| !password.is_empty());
    let password = password.or_else(|| variable("REDISCLI_AUTH"));
    let name = database_name(&mut url);
    let database = if name.is_empty() { Ok(0) } else { name.parse() };
    let name = match &deployment {
        Deployment::Sentinels(master) => master.clone(),
        Deployment::Single | Deployment::Cluster => name,
    };
    let redis = Redis {
        deployment,
        database: database.ok().context("the database must be a number")?,
        tls: tls(&mut url, group)?,
        query: group.query(QueryLanguage::Redis)?,
        user: url.user,
        password: password.clone(),
    };
    url.parameters.refuse_unknown_security()?;
    Ok(Server {
        kind: "redis",
        addresses,
        name,
        password,
        conversation: Box::new(redis),
    })
}

/// The path of a Sentinel's URL is `MASTER` or `MASTER/DATABASE`. This leaves the database in it.
fn take_master(url: &mut ServerUrl) -> Result<String> {
    let path = std::mem::take(&mut url.path);
    let (master, database) = path.split_once('/').unwrap_or((&path, ""));
    ensure!(
        !master.is_empty(),
        "the master's name is missing; write redis+sentinel://HOST/MASTER"
    );
    url.path = database.into();
    Ok(master.into())
}

/// Empty if the URL names none. A path that is a word is Symfony's name for a stream, which
/// redis-py passes over too.
fn database_name(url: &mut ServerUrl) -> String {
    match url.parameters.take(&["db", "dbindex", "virtual_host"]) {
        Some(name) => name,
        None if url.path.starts_with(char::is_alphabetic) => String::new(),
        None => url.path.trim_end_matches('/').into(),
    }
}

/// The parameters are those of redis-py, which Celery's URLs have.
fn tls(url: &mut ServerUrl, group: &GroupContext) -> Result<Option<Tls>> {
    let parameters = &mut url.parameters;
    let by_scheme = matches!(&*url.scheme, "rediss" | "valkeys");
    let by_parameter = parameters.switch(&["tls", "ssl"])?;
    ensure!(
        !by_scheme || by_parameter != Some(false),
        "the scheme asks for TLS, and a parameter for none"
    );
    let levels = [
        ("none", Verify::Nothing),
        ("required", Verify::Host),
        ("CERT_NONE", Verify::Nothing),
        ("CERT_REQUIRED", Verify::Host),
    ];
    let tls_parameters = TlsParameters {
        verify: parameters
            .choose(&["ssl_cert_reqs"], &levels)?
            .unwrap_or(Verify::Host),
        roots: take_file(parameters, &["ssl_ca_certs"]),
        certificate: take_file(parameters, &["ssl_certfile"]),
        key: take_file(parameters, &["ssl_keyfile"]),
        alpn: None,
    };
    tls_parameters.into_tls_if(by_scheme || by_parameter == Some(true), group)
}
