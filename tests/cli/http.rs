//! `--http`.

use crate::fixture::*;
use crate::server::{Port, with_resolver};
use crate::web::{reply, web};

#[test]
fn proxies_are_chosen_as_curl_chooses_them() {
    let (fixture, proxy, server) = (
        Fixture::new(),
        web(&[reply("202", "")]),
        web(&[reply("201", "")]),
    );
    let (resolver, via) = (
        with_resolver(&fixture),
        format!("http://u:p@127.0.0.1:{}", proxy.port),
    );
    fixture.write("resolves", "");
    for (environment, host, answered_by) in [
        (format!("http_proxy={via}"), "app.test", 202),
        (format!("ALL_PROXY={via} no_proxy=pp.test"), "app.test", 202),
        (
            format!("HTTP_PROXY={via} https_proxy={via}"),
            "app.test",
            201,
        ),
        (
            format!("http_proxy={via} NO_PROXY='x, .test'"),
            "app.test",
            201,
        ),
        (format!("http_proxy={via} no_proxy=*"), "app.test", 201),
        (format!("http_proxy={via}"), "localhost", 201),
    ] {
        fixture
            .sh(&format!(
                "{resolver} {environment} sd -n 1 --http {host}:{}/p --http-status {answered_by}",
                server.port
            ))
            .success();
    }
    let request = &proxy.requests()[0];
    assert!(
        request.starts_with(&format!("get http://app.test:{}/p ", server.port)),
        "{request}"
    );
    assert!(
        request.contains("proxy-authorization: basic dtpw"),
        "{request}"
    );
    let down = Port::closed();
    fixture
        .sh(&format!(
            "{resolver} http_proxy=127.0.0.1:{} sd -n 1 --invert --http app.test",
            down.number
        ))
        .code(1)
        .stderr(contains("proxy: connection refused"));
}
