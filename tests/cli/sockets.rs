//! `--tcp` and `--unix`, and the fast poll.

use std::os::unix::net::{UnixDatagram, UnixListener};

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::server::{Port, hung, with_resolver};

/// How many connections have reached `listener`.
fn connections(listener: &std::net::TcpListener) -> usize {
    listener.set_nonblocking(true).unwrap();
    listener.incoming().map_while(Result::ok).count()
}

#[test]
fn a_try_whose_thread_comes_back_late_still_names_its_limit() {
    let (fixture, (port, _server)) = (Fixture::new(), hung());
    if available("strace", "strace -o /dev/null true") {
        let slow_reads = "strace -f -o /dev/null -e inject=recvfrom:delay_exit=2s";
        fixture
            .sh(&format!(
                "{slow_reads} sd -n 1 -T 200ms --tcp {port} --tcp-reply ."
            ))
            .code(1)
            .stderr(contains("the limit of one try (see -T)"));
    }
}

#[test]
fn a_datagram_socket_passes() {
    let fixture = Fixture::new();
    let _socket = UnixDatagram::bind(fixture.path("s")).unwrap();
    fixture.sh("sd -n 1 --unix s").success();
}

#[test]
fn an_at_sign_names_an_abstract_socket_or_else_a_file() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    let fixture = Fixture::new();
    let address =
        |name| SocketAddr::from_abstract_name(fixture.path(name).to_str().unwrap()).unwrap();
    fixture.sh("sd -n 1 --invert --unix @$PWD/stream").success();
    let _stream = UnixListener::bind_addr(&address("stream")).unwrap();
    let _datagram = UnixDatagram::bind_addr(&address("datagram")).unwrap();
    let _file = UnixListener::bind(fixture.path("@file")).unwrap();
    fixture
        .sh("sd -n 1 --unix @$PWD/stream --unix @$PWD/datagram --unix @file")
        .success();
}

#[test]
fn a_server_that_listens_is_left_alone_while_another_is_polled() {
    let (fixture, up, down, later) = (
        Fixture::new(),
        Port::closed(),
        Port::closed(),
        Port::closed(),
    );
    let checks = format!(
        "--tcp {} --tcp {} --tcp {}",
        up.number, down.number, later.number
    );
    let (listener, pending) = (up.open(), format!("{}: connection refused\n", down.number));
    let mut run = fixture.waiting(&checks);
    let _later = later.open();
    run.await_stderr(&pending);
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
    assert_eq!(connections(&listener), 1);
}

#[test]
fn a_unix_socket_must_accept_and_not_just_exist() {
    let fixture = Fixture::new();
    drop(UnixListener::bind(fixture.path("stale")).unwrap());
    // A process that another test is just starting may hold the listener for a moment.
    fixture
        .sh("sd --invert --unix stale && sd -n 1 --unix stale")
        .code(1)
        .stderr(contains("unix stale: connection refused"));
    let mut run = fixture.waiting("--unix s");
    let _listener = UnixListener::bind(fixture.path("s")).unwrap();
    run.finish().success();
}

#[test]
fn a_lookup_that_fails_is_retried_and_one_that_hangs_is_left() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let (sd, number, _listener) = (
        format!("{} sd", with_resolver(&fixture)),
        port.number,
        port.open(),
    );
    fixture
        .sh(&format!("{sd} -n 1 --invert --tcp db.test:{number}"))
        .code(1)
        .stderr(contains("name lookup failed"));
    fixture
        .sh(&format!(
            "{sd} --tcp db.test:{number} --on-retry 'touch resolves'"
        ))
        .success()
        .stderr(contains("after 2 attempts"));
    fixture
        .sh(&format!("{sd} -t 200ms -T 0 --tcp hangs.test:1"))
        .code(124)
        .stderr(contains("tcp hangs.test:1: timed out"));
    fixture
        .sh(&format!(
            "{sd} -T 1h -t 0 --any --tcp hangs.test:1 --tcp db.test:{number}"
        ))
        .success();
}

#[test]
fn a_connect_that_hangs_does_not_outlast_the_deadline() {
    let port = Port::closed();
    let (number, listener) = (port.number, port.open());
    // With its queue full, a listener drops what else comes.
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::new(0).unwrap()).unwrap();
    let _queued = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    sh(&format!("sd -t 300ms -T 0 --tcp 127.0.0.1:{number}"))
        .code(124)
        .stderr(contains(format!("{number}: timed out")));
}
