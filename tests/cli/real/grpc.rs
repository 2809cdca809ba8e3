//! The health service of gRPC's own library.

use std::sync::LazyLock;

use super::{INSTALLED, Server, installed};

fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/health.py");
        Server::start(
            &format!("{INSTALLED}/python/bin/python {program} $P $Q $R &"),
            "KILL",
        )
        .once_it_says("listening")
    });
    installed(
        "grpcio-health-checking",
        &format!("{INSTALLED}/python/lib/*/site-packages/grpc_health"),
    )
    .then(|| &*SERVER)
}

#[test]
fn the_server_or_one_service_is_asked_for() {
    let Some(server) = shared() else { return };
    server.assert_ready("grpc://localhost:$P --for grpc://localhost:$P/app.Up");
}

#[test]
fn not_serving_is_waited_out() {
    let Some(server) = shared() else { return };
    let mut run = server.begin("sd -t 0 --for grpc://localhost:$P/app.Late");
    run.await_stderr("NOT_SERVING");
    server.fixture.write("go", "");
    run.finish().success();
}

#[test]
fn only_not_serving_passes_inverted() {
    let Some(server) = shared() else { return };
    server.assert_ready("grpc://localhost:$P/app.Down --invert");
    server.assert_waits("grpc://localhost:$P/app.Absent --invert", "NOT_FOUND");
    server.assert_waits("grpc://localhost:$R --invert", "has no health service");
}

#[test]
fn grpcs_is_verified_tls() {
    let Some(server) = shared() else { return };
    server.assert_waits("grpcs://localhost:$Q", "not trusted");
    server.assert_ready("grpcs://localhost:$Q --ca-cert ca.pem");
}
