//! MongoDB: finds the server that a driver would write to. The `hello` command needs no login.

mod hello;

use anyhow::{Result, ensure};

use self::hello::{Hello, hello};
use super::server::{Conversation, Peer, Server, ServerState};
use super::tls::{TlsParameters, has_ca_cert, take_file};
use super::wire::{not_ready, wrong_protocol};
use crate::check::group::GroupContext;
use crate::model::Finding;
use crate::net::endpoint::Endpoint;
use crate::net::server_url::{Parameters, ServerUrl};
use crate::net::tls::{Tls, Verify};

const PORT: u16 = 27017;

struct MongoDb {
    tls: Option<Tls>,
    /// `replicaSet`
    set_name: Option<String>,
    topology: Topology,
}

/// How a driver gets from the URL's hosts to the server that it uses.
#[derive(Clone, Copy, PartialEq)]
enum Topology {
    /// It uses the host, whatever its state.
    Direct,
    LoadBalanced,
    /// It goes to the primary by the name that the set has for it, even from the primary itself.
    Discovered,
    /// One host and no parameter. Most drivers then discover, but Java's and mongosh use the host.
    Unstated,
}

pub(super) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    url.take_login_parameters();
    let addresses = url.addresses(Some(PORT))?;
    // These shape a login, and we make none.
    url.parameters.take(&[
        "authsource",
        "auth_mechanism",
        "authmechanismproperties",
        "gssapiservicename",
    ]);
    let tls = tls(&mut url.parameters, group)?;
    let set_name = url.parameters.take(&["replicaSet"]);
    let topology = topology(&mut url, set_name.is_some())?;
    url.parameters.refuse_unknown_security()?;
    Ok(Server {
        kind: "mongodb",
        addresses,
        name: String::new(),
        password: url.password,
        conversation: Box::new(MongoDb {
            tls,
            set_name,
            topology,
        }),
    })
}

fn tls(parameters: &mut Parameters, group: &GroupContext) -> Result<Option<Tls>> {
    let any_certificate = parameters.switch(&["tlsInsecure", "tlsAllowInvalidCertificates"])?;
    let any_name = parameters.switch(&["tlsAllowInvalidHostnames"])?;
    let tls_parameters = TlsParameters {
        verify: match (any_certificate, any_name) {
            (Some(true), _) => Verify::Nothing,
            (_, Some(true)) => Verify::Issuer,
            _ => Verify::Host,
        },
        roots: take_file(parameters, &["tlsCAFile"]),
        certificate: take_file(parameters, &["tlsCertificateKeyFile"]),
        ..TlsParameters::verified()
    };
    // As for the drivers, any parameter on TLS turns it on.
    let is_implied = has_ca_cert(group)?
        || tls_parameters.roots.is_some()
        || tls_parameters.certificate.is_some()
        || tls_parameters.verify != Verify::Host;
    let is_on = parameters.switch(&["tls", "ssl"])?.unwrap_or(is_implied);
    is_on.then(|| tls_parameters.into_tls(group)).transpose()
}

fn topology(url: &mut ServerUrl, names_a_set: bool) -> Result<Topology> {
    let is_direct = url.parameters.switch(&["directConnection"])?;
    let is_load_balanced = url.parameters.switch(&["loadBalanced"])? == Some(true);
    let has_one_host = url.hosts.len() == 1;
    ensure!(
        has_one_host || is_direct != Some(true) && !is_load_balanced,
        "directConnection=true and loadBalanced=true each take one host"
    );
    Ok(match is_direct {
        _ if is_load_balanced => Topology::LoadBalanced,
        Some(true) => Topology::Direct,
        None if has_one_host && !names_a_set => Topology::Unstated,
        _ => Topology::Discovered,
    })
}

impl Conversation for MongoDb {
    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let hello = self.greet(peer)?;
        match self.topology {
            Topology::Direct => Ok(ServerState::Ready),
            Topology::LoadBalanced if hello.is_behind_a_load_balancer => Ok(ServerState::Ready),
            Topology::LoadBalanced => Err(not_ready(
                "loadBalanced=true, but it is behind no load balancer",
            )),
            Topology::Unstated if hello.writable => {
                peer.until = Some(peer.deadline_for_a_warning());
                let reached = self.reach_primary(peer, &hello);
                Ok(reached.unwrap_or(ServerState::ReadyWithWarning(
                    "it is the primary, but cannot be reached by the name that its set has for it; most drivers need directConnection=true",
                )))
            }
            Topology::Discovered | Topology::Unstated => self.reach_primary(peer, &hello),
        }
    }
}

impl MongoDb {
    /// Says hello, and makes sure that the server is of the URL's set.
    fn greet(&self, peer: &mut Peer) -> Result<Hello, Finding> {
        let mut server = peer.open(self.tls.as_ref())?;
        let hello = hello(&mut server, self.topology == Topology::LoadBalanced)?;
        match (&self.set_name, &hello.set_name) {
            (Some(wanted), Some(name)) if name != wanted => Err(not_ready(format!(
                "its replica set is {name}, not {wanted}"
            ))),
            (Some(wanted), None) if hello.writable => Err(not_ready(format!(
                "it is in no replica set, but the URL names {wanted}"
            ))),
            (Some(_), None) => Err(no_primary(&hello)),
            _ => Ok(hello),
        }
    }

    /// `hello` is from `peer`, which may be the primary or know of it.
    fn reach_primary(&self, peer: &Peer, hello: &Hello) -> Result<ServerState, Finding> {
        let is_primary = |hello: &Hello| match hello.writable {
            true => Ok(ServerState::Ready),
            false => Err(no_primary(hello)),
        };
        let Some(name) = &hello.primary else {
            return is_primary(hello);
        };
        let primary = Endpoint::parse(name, Some(PORT)).map_err(|_| wrong_protocol("MongoDB"))?;
        if peer.endpoint == Some(&primary) {
            return is_primary(hello);
        }
        peer.follow("primary", &primary, |primary| {
            is_primary(&self.greet(primary)?)
        })
    }
}

fn no_primary(hello: &Hello) -> Finding {
    not_ready(match &hello.info {
        _ if hello.secondary => "a secondary, and no writable primary".into(),
        Some(info) => format!("no writable primary: {info}"),
        None => "no writable primary".to_owned(),
    })
}
