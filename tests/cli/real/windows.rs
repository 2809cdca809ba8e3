//! The Windows binary, under Wine, waits for real servers. `WINDOWS_BINARY` is its path.

use super::{Server, postgres, redis};
use crate::certificates;
use crate::fixture::*;

/// The start of a command line that runs it.
fn under_wine() -> Option<String> {
    let binary = std::env::var("WINDOWS_BINARY").unwrap_or_default();
    available("WINDOWS_BINARY", &format!("test -n '{binary}'")).then(|| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/windows");
        format!("'{script}' wine '{}'", absolute(&binary))
    })
}

/// Starts the server with `serve` only once the wait for `target` has found its port closed. `wrong` must then
/// fail for `reason`, which shows that the server itself was asked.
fn assert_awaited(prepare: &str, serve: &str, target: &str, wrong: &str, reason: &str) {
    let Some(sd) = under_wine() else { return };
    let server = Server::start(&format!("{prepare}\n(await go; {serve}) &"), "QUIT");
    let mut run = server.begin(&format!("{sd} -t 0 -T 0 --for {target}"));
    run.await_stderr("connection refused");
    server.fixture.write("go", "");
    run.finish().success();
    server
        .sh(&format!("{sd} -n 1 -T 0 --for {wrong}"))
        .code(1)
        .stderr(contains(reason));
}

#[test]
#[ignore = "it needs Wine, and a build for Windows"]
fn postgres_is_awaited() {
    if postgres::is_installed() {
        let url = |password| {
            format!(
                "'postgres://scram:{password}@localhost:'$P'/postgres?sslmode=verify-full&sslrootcert=ca.pem'"
            )
        };
        assert_awaited(
            &postgres::prepare(),
            "serve -c ssl=on",
            &format!("{} --query 'select 1'", url("p%40ss%2Fw%C3%B6rd")),
            &url("wrong"),
            "password authentication failed",
        );
    }
}

#[test]
#[ignore = "it needs Wine, and a build for Windows"]
fn redis_is_awaited() {
    if redis::is_installed() {
        assert_awaited(
            "",
            &format!("{} --port $P --requirepass secret", redis::SERVE),
            "redis://:secret@localhost:$P",
            "redis://:wrong@localhost:$P",
            "WRONGPASS",
        );
    }
}

#[test]
#[ignore = "it needs Wine, and a build for Windows"]
fn an_https_server_is_awaited() {
    if certificates::can_be_made() {
        assert_awaited(
            "",
            "openssl s_server -www -accept 127.0.0.1:$P -cert server.pem -key server.key",
            "https://localhost:$P --ca-cert ca.pem --http-body s_server",
            "https://localhost:$P",
            "not trusted",
        );
    }
}
