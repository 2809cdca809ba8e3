//! `--tcp`, and the fast poll.

use std::io::Write;

use crate::fixture::*;
use crate::support::server::Port;

/// How many connections have reached `listener`.
fn connections(listener: &std::net::TcpListener) -> usize {
    listener.set_nonblocking(true).unwrap();
    listener.incoming().map_while(Result::ok).count()
}

#[test]
fn a_banner_may_come_in_pieces_and_lines() {
    let port = Port::closed().serve(|mut stream, _| {
        for piece in ["220-mail\r\n22", "0 rea", "dy\r\n"] {
            stream.write_all(piece.as_bytes()).unwrap();
        }
    });
    sh(&format!("sd -n 1 --tcp {port} --tcp-reply '^220 ready$'")).success();
}

#[test]
fn another_banner_is_quoted() {
    let port =
        Port::closed().serve(|mut stream, _| stream.write_all(b"421 \x1b[busy\r\n").unwrap());
    sh(&format!("sd -n 1 --for {port} --tcp-reply ^220"))
        .code(1)
        .stderr(contains(r"in: 421 \u{1b}[busy"));
}

#[test]
fn silence_is_no_banner_and_does_not_pass_inverted() {
    let port = Port::closed();
    let (number, _listener) = (port.number, port.open());
    for invert in ["", "--invert"] {
        sh(&format!(
            "sd -n 1 -T 100ms --tcp {number} --tcp-reply . {invert}"
        ))
        .code(1)
        .stderr(contains("timed out"));
    }
}

#[test]
fn localhost_is_found_on_either_family() {
    let port = Port::closed();
    let (number, _listener) = (port.number, port.open());
    for address in ["", "localhost:", "127.0.0.1:", "tcp://LocalHost:"] {
        sh(&format!("sd -n 1 --tcp {address}{number}")).success();
    }
    if let Ok(port) = Port::closed_on("[::1]:0") {
        let (number, _listener) = (port.number, port.open());
        sh(&format!(
            "sd -n 1 --tcp localhost:{number} --tcp [::1]:{number}"
        ))
        .success();
    }
}

#[test]
fn the_fast_poll_finds_a_port_and_the_server_sees_one_connection() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let mut run = fixture.waiting(&format!("--tcp {}", port.number));
    run.await_stderr("connection refused");
    let listener = port.open();
    run.finish().success();
    assert_eq!(connections(&listener), 1);
}

#[test]
fn hold_sees_through_a_proxy_that_accepts_and_closes() {
    let closes = Port::closed().serve(|_, _| {});
    sh(&format!("sd -n 2 --tcp {closes} --tcp-hold 1h"))
        .code(1)
        .stderr(contains("closed by the peer"));
    let greets = Port::closed().serve(|mut stream, _| stream.write_all(b"hello").unwrap());
    sh(&format!("sd -n 1 --tcp {greets} --tcp-hold 1h")).success();
    let silent = Port::closed();
    let (number, _listener) = (silent.number, silent.open());
    let report = Fixture::new().report(&format!("-n 1 --tcp {number} --tcp-hold 200ms"));
    assert!(report["outcome"] == "success" && report["elapsed_ms"].as_f64().unwrap() >= 200.0);
}

#[test]
fn invert_waits_for_a_refusal() {
    let port = Port::closed();
    let number = port.number;
    sh(&format!("sd -n 1 --invert --tcp {number}")).success();
    let _listener = port.open();
    sh(&format!("sd -n 1 --invert --tcp {number}"))
        .code(1)
        .stderr(contains("accepts connections"));
}

#[test]
fn twenty_targets_are_tried_at_once() {
    // None is answered until all have come.
    let all = std::sync::Barrier::new(20);
    let port = Port::closed().serve(move |mut stream, _| {
        all.wait();
        stream.write_all(b"hello").unwrap();
    });
    sh(&format!(
        "sd -n 1 --tcp-hold 1h {}",
        format!("--tcp {port} ").repeat(20)
    ))
    .success();
}
