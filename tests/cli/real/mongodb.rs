//! MongoDB.

use std::sync::LazyLock;

use super::{INSTALLED, Server, installed};
use crate::fixture::*;

/// On `$P` one that stands alone and has TLS too. On `$Q` a member of a set that was never initiated.
fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let mongod = format!("{INSTALLED}/conda/bin/mongod --bind_ip 127.0.0.1 --nounixsocket");
        let script = format!(
            "mkdir alone member; cat server.pem server.key >both.pem
{mongod} --port $P --dbpath alone --auth --tlsMode allowTLS --tlsCertificateKeyFile both.pem \
    --tlsCAFile ca.pem --tlsAllowConnectionsWithoutCertificates &
{mongod} --port $Q --dbpath member --replSet set &
until [ $(grep -c 'Waiting for connections' log) = 2 ]; do sleep 0.05; done; echo both listen"
        );
        Server::start(&script, "KILL").once_it_says("both listen")
    });
    installed("MongoDB", &format!("{INSTALLED}/conda/bin/mongod")).then(|| &*SERVER)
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
