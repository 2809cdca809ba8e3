//! MongoDB.

use std::sync::LazyLock;

use super::{INSTALLED, Server, installed};
use crate::fixture::*;

const TLS: &str = "--tlsMode allowTLS --tlsCertificateKeyFile both.pem --tlsCAFile ca.pem --tlsAllowConnectionsWithoutCertificates";

fn mongod() -> String {
    format!("{INSTALLED}/conda/bin/mongod --bind_ip 127.0.0.1 --nounixsocket")
}

fn is_installed() -> bool {
    installed("MongoDB", &format!("{INSTALLED}/conda/bin/mongod"))
}

pub(super) fn has_pymongo() -> bool {
    available(
        "pymongo",
        &format!("{INSTALLED}/python/bin/python -c 'import pymongo'"),
    )
}

/// On `$P` one that stands alone and has TLS too. On `$Q` a member of a set that was never initiated.
pub(super) fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let mongod = mongod();
        let script = format!(
            "mkdir alone member; cat server.pem server.key >both.pem
{mongod} --port $P --dbpath alone --auth {TLS} &
{mongod} --port $Q --dbpath member --replSet set &
until [ $(grep -c 'Waiting for connections' log) = 2 ]; do sleep 0.05; done; echo both listen"
        );
        Server::start(&script, "KILL").once_it_says("both listen")
    });
    is_installed().then(|| &*SERVER)
}

/// The set `rs0`, with its primary on `$P` and a secondary on `$Q`. They know each other as
/// 127.0.0.1, for which their certificate is not valid.
pub(super) fn replica_set() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let mongod = mongod();
        let script = format!(
            r#"cat server.pem server.key >both.pem
for port in $P $Q; do mkdir $port; {mongod} --port $port --dbpath $port --replSet rs0 {TLS} & done
{INSTALLED}/python/bin/python - <<END
import time, pymongo
first, second = (pymongo.MongoClient("127.0.0.1", port, directConnection=True).admin for port in ($P, $Q))
second.command("ping")
members = [dict(_id=0, host="127.0.0.1:$P"), dict(_id=1, host="127.0.0.1:$Q", priority=0, votes=0)]
first.command("replSetInitiate", dict(_id="rs0", members=members))
while not (first.command("hello")["isWritablePrimary"] and "primary" in second.command("hello")):
    time.sleep(0.05)
print("the set is formed")
END"#
        );
        Server::start(&script, "KILL").once_it_says("the set is formed")
    });
    (is_installed() && has_pymongo()).then(|| &*SERVER)
}

#[test]
fn credentials_are_accepted_and_not_used() {
    let Some(server) = shared() else { return };
    server.assert_ready(
        "\"mongodb://nobody:wrong@localhost:$P/app?authSource=admin&retryWrites=true\"",
    );
}

#[test]
fn a_set_with_no_primary_is_not_ready() {
    let Some(server) = shared() else { return };
    server.assert_waits("mongodb://localhost:$Q", "no writable primary");
    server.assert_waits("mongodb://localhost:$Q --invert", "no writable primary");
}

#[test]
fn one_primary_among_the_hosts_is_enough() {
    let Some(server) = shared() else { return };
    server.assert_ready("mongodb://localhost:$R,localhost:$Q,localhost:$P");
    server
        .try_once("mongodb://localhost:$R,localhost:$Q")
        .code(1)
        .stderr(contains("connection refused").and(contains("no writable primary")));
}

#[test]
fn tls_is_verified() {
    let Some(server) = shared() else { return };
    server.assert_waits("mongodb://localhost:$P/?tls=true", "not trusted");
    server.assert_ready("mongodb://localhost:$P/?tlsCAFile=ca.pem");
    server.assert_waits(
        "mongodb://127.0.0.1:$P --ca-cert ca.pem",
        "not valid for name",
    );
    server.assert_ready("mongodb://127.0.0.1:$P/?tlsAllowInvalidHostnames=true --ca-cert ca.pem");
}

#[test]
fn the_sets_name_must_match() {
    let (Some(alone), Some(set)) = (shared(), replica_set()) else {
        return;
    };
    alone.assert_waits(
        "mongodb://localhost:$P/?replicaSet=rs0",
        "it is in no replica set",
    );
    set.assert_waits(
        "mongodb://localhost:$P/?replicaSet=other",
        "its replica set is rs0, not other",
    );
    set.assert_ready("mongodb://127.0.0.1:$P/?replicaSet=rs0");
}

#[test]
fn a_secondary_leads_to_its_primary() {
    let Some(set) = replica_set() else { return };
    set.assert_ready("mongodb://localhost:$Q --for mongodb://localhost:$Q/?replicaSet=rs0");
    set.assert_waits(
        "mongodb://localhost:$Q --ca-cert ca.pem",
        "its primary, 127.0.0.1:",
    );
}

#[test]
fn a_primary_must_answer_to_the_name_that_its_set_has_for_it() {
    let Some(set) = replica_set() else { return };
    set.assert_waits(
        "mongodb://localhost:$P/?replicaSet=rs0 --ca-cert ca.pem",
        "its primary, 127.0.0.1:",
    );
}

#[test]
fn that_is_only_a_warning_where_some_drivers_would_use_the_host() {
    let Some(set) = replica_set() else { return };
    set.try_once("mongodb://localhost:$P --ca-cert ca.pem")
        .success()
        .stderr(contains("warning: mongodb localhost:").and(contains("directConnection=true")));
}

#[test]
fn a_direct_connection_needs_no_primary() {
    let Some(server) = shared() else { return };
    server.assert_ready("mongodb://localhost:$Q/?directConnection=true");
}
