//! A service that is gone, or is not ours: `--on-crash`.

use crate::fixture::*;

const FAILS: &str = "--start 'helper await go + echo out of memory + exit 4' -f .";

#[test]
fn by_default_the_closing_line_names_a_crash_and_the_status_is_the_commands() {
    let fixture = Fixture::new();
    fixture.sh(&format!(
        "sd {FAILS} -- helper touch go + await log warning 2>log"
    ));
    let log = fixture.read("log");
    let closing = "; service 1 (helper ...) crashed: exit 4; helper: exit 0 after ";
    assert!(log.lines().last().unwrap().contains(closing), "{log}");
}

#[test]
fn fail_stops_the_command_and_shows_the_last_lines() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -q --on-crash fail {FAILS} -- helper note-pid pids + touch go + sleep 999"
        ))
        .code(1)
        .stderr(contains("  | out of memory\n"))
        .stderr(contains("service 1 (helper ...) crashed: exit 4"));
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn a_server_that_exits_0_during_the_command_has_crashed() {
    let (fixture, port) = (Fixture::new(), free_port());
    fixture
        .sh(&format!(
            "sd --on-crash fail --start 'helper listen {port} + await quit' --tcp {port} -- helper touch quit + sleep 999"
        ))
        .code(1)
        .stderr(contains("crashed: exit 0, and its server no longer answers"));
}

#[test]
fn a_worker_that_exits_0_during_the_command_has_crashed() {
    sh("sd --on-crash fail --start 'helper echo ready + await go' --says ready -- helper sleep 0.2 + touch go + sleep 999")
        .code(1)
        .stderr(contains("crashed: exit 0"));
}

#[test]
fn a_launcher_whose_daemon_runs_on_has_not_crashed() {
    let (fixture, port) = (Fixture::new(), free_port());
    let service = format!("helper spawn listen {port} ++ sleep 999 + await go + touch launched");
    fixture
        .sh(&format!(
            "sd -q --on-crash fail --start '{service}' --tcp {port} -- helper touch go + await launched + sleep 0.1"
        ))
        .stderr("");
}

#[cfg(feature = "http")]
#[test]
fn a_port_that_answered_before_the_start_is_told_of() {
    use std::io::{Read, Write};

    use crate::support::server::Port;

    let port = Port::closed().serve(|mut stream, _| {
        let _ = stream.read(&mut [0; 4096]);
        let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n");
    });
    sh(&format!(
        "sd -n 2 --start 'sleep 999' --http {port} -- true"
    ))
    .code(1)
    .stderr(contains(
        "answered before the service had started (status 403)",
    ));
}

#[cfg(feature = "protocols")]
#[test]
fn a_server_that_refused_the_login_before_the_start_is_told_of() {
    use std::io::{Read, Write};

    let port = crate::support::server::Port::closed().serve(|mut stream, _| {
        let _ = stream.read(&mut [0; 4096]);
        let _ = stream.write_all(b"-WRONGPASS invalid password\r\n");
    });
    sh(&format!(
        "sd -n 2 --start 'sleep 999' --for redis://:secret@127.0.0.1:{port} -- true"
    ))
    .code(1)
    .stderr(contains(
        "answered before the service had started (WRONGPASS",
    ));
}

#[test]
fn a_port_that_was_closed_before_the_start_is_not_said_to_be_taken() {
    let port = crate::support::server::Port::closed();
    sh(&format!(
        "sd -n 2 --start 'sleep 999' --tcp {} -- true",
        port.number
    ))
    .code(1)
    .stderr(contains("answered before").not());
}

#[test]
fn a_silent_program_on_the_port_is_told_of_if_it_has_kept_the_service_from_starting() {
    let ((port, _silent), fixture) = (crate::support::server::hung(), Fixture::new());
    fixture
        .sh(&format!(
            "sd -t 2 -T 0 --start 'touch started' --tcp {port} --tcp-reply x -- true"
        ))
        .code(124)
        .stderr(contains("the service was never started"));
    assert!(!fixture.exists("started"));
}

#[test]
fn a_limit_of_attempts_gets_a_hint_on_how_to_retry_the_command() {
    sh("sd -n 3 -d 1ms --start 'sleep 999' -f never -- true")
        .code(1)
        .stderr(
            contains("hint: -n limits the attempts of the wait")
                .and(contains("-- smartdelay -n N COMMAND")),
        );
}
