//! No check holds up another, the deadline or a signal, whatever it is doing.
//!
//! Each slow check here would take far longer than the fixture waits, so ending at all is the proof.

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::server::{Port, hung};

/// No limit ends the wait, and no scheduled attempt follows the first.
const NO_HELP: &str = "-t 0 -T 0 -d 1h";
/// A sparse file that takes hours to read.
const HUGE_LOG: &str = "truncate -s 8T huge";
/// A pattern and a line that take minutes to match.
const COSTLY: &str = "'[a-z]{1,9000}[0-9]'";
const LONG_LINE: &str = "head -c 250000 /dev/zero | tr '\\0' a >long; echo >>long";

/// Starts a wait with a `--tcp` check that hangs, and returns once that has connected.
fn beside_a_hung_server(fixture: &Fixture, arguments: &str) -> (Running, std::net::TcpStream) {
    let (port, listener) = hung();
    let run = fixture.start(&format!("exec sd --tcp {port} --tcp-hold 1h {arguments}"));
    (run, listener.accept().unwrap().0)
}

#[test]
fn under_any_a_port_that_opens_is_noticed_while_a_server_hangs() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let (mut run, _hung) =
        beside_a_hung_server(&fixture, &format!("{NO_HELP} --any --tcp {}", port.number));
    port.serve(|mut stream, _| std::io::Write::write_all(&mut stream, b"hello").unwrap());
    run.finish().success();
}

#[test]
fn under_any_a_file_that_appears_is_noticed_while_a_server_hangs() {
    let fixture = Fixture::new();
    let (mut run, _hung) = beside_a_hung_server(&fixture, &format!("{NO_HELP} --any -f x"));
    fixture.write("x", "");
    run.finish().success().stderr(contains("after 1 attempt"));
}

#[test]
fn with_no_events_the_schedule_goes_on_while_a_server_hangs() {
    let fixture = Fixture::new();
    let (mut run, _hung) = beside_a_hung_server(&fixture, "-t 0 -T 0 --no-watch --any -f x");
    fixture.write("x", "");
    run.finish().success();
}

#[test]
fn under_any_the_command_is_retried_while_a_server_hangs() {
    let arguments = "-t 0 -T 0 -d 1ms --any -c 'await go; [ $SMARTDELAY_ATTEMPT = 3 ]'";
    let fixture = Fixture::new();
    let (mut run, _hung) = beside_a_hung_server(&fixture, arguments);
    fixture.write("go", "");
    run.finish().success().stderr(contains("after 3 attempts"));
}

#[test]
fn under_any_a_file_proves_stable_while_a_server_hangs() {
    let fixture = Fixture::new();
    let (mut run, _hung) =
        beside_a_hung_server(&fixture, &format!("{NO_HELP} --any --stable 50ms -f x"));
    fixture.write("x", "");
    run.finish().success();
}

#[test]
fn a_fatal_line_is_noticed_while_a_server_hangs() {
    let fixture = Fixture::new();
    let (mut run, _hung) = beside_a_hung_server(
        &fixture,
        &format!("{NO_HELP} --log log ready --stop-match FATAL"),
    );
    fixture.write("log", "FATAL\n");
    run.finish().code(1).stderr(contains("fatal line: FATAL"));
}

#[test]
fn a_lock_that_was_gone_for_a_moment_while_a_server_hung_does_not_pass() {
    let fixture = Fixture::new();
    fixture.write("lock", "");
    let (mut run, mut server) = beside_a_hung_server(&fixture, "-n 1 -T 0 --gone lock");
    fixture.sh("rm lock; sleep 0.2; touch lock").success();
    std::io::Write::write_all(&mut server, b"hello").unwrap();
    run.finish().code(1).stderr(contains("still there"));
}

#[test]
fn more_hung_servers_than_threads_hold_up_no_file() {
    let (fixture, (port, listener)) = (Fixture::new(), hung());
    let servers = format!("--tcp {port} ").repeat(20);
    let mut run = fixture.start(&format!(
        "ulimit -n 36; sd {NO_HELP} --any --tcp-hold 1h {servers} -f x"
    ));
    let _hung = [(); 3].map(|()| listener.accept().unwrap());
    fixture.write("x", "");
    run.finish().success();
}

#[test]
fn under_any_a_file_that_appears_stops_a_command_that_hangs() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd {NO_HELP} --any -f x -c 'echo $$ >pids; touch x; exec sleep 1000'"
        ))
        .success();
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn under_any_a_long_read_holds_up_no_other_file() {
    sh(&format!(
        "{HUGE_LOG}; touch x; sd {NO_HELP} --any --log huge ready --glob 'x*'"
    ))
    .success();
}

#[test]
fn under_any_a_long_read_holds_up_no_server() {
    let (port, _listener) = hung();
    sh(&format!(
        "{HUGE_LOG}; sd {NO_HELP} --any --log huge ready --tcp {port}"
    ))
    .success();
}

#[test]
fn the_end_of_a_process_cuts_a_long_read() {
    sh(&format!(
        "{HUGE_LOG}; true & sd {NO_HELP} --while-pid $! --log huge ready"
    ))
    .code(1)
    .stderr(contains("has ended; log huge: not yet read to its end"));
}

/// Sends TERM once smartdelay has started the thread for a probe or a search.
fn assert_ended_by_term(script: &str) {
    let fixture = Fixture::new();
    let mut run = fixture.start(script);
    let status = format!("/proc/{}/status", run.pid());
    until("a second thread", || {
        !std::fs::read_to_string(&status)
            .unwrap()
            .contains("Threads:\t1\n")
    });
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM)
        .stderr(contains("interrupted by TERM"));
}

#[test]
fn a_signal_cuts_a_long_read() {
    assert_ended_by_term(&format!("{HUGE_LOG}; exec sd {NO_HELP} --log huge ready"));
}

#[test]
fn the_deadline_cuts_a_costly_match_in_a_log() {
    sh(&format!("{LONG_LINE}; sd -t 300ms --log long {COSTLY}")).code(124);
}

#[test]
fn a_signal_cuts_a_costly_match_in_a_log() {
    assert_ended_by_term(&format!(
        "{LONG_LINE}; exec sd {NO_HELP} --log long {COSTLY}"
    ));
}

#[test]
fn the_deadline_cuts_a_costly_match_in_a_commands_output() {
    sh(&format!(
        "{LONG_LINE}; sd -t 300ms --expect {COSTLY} cat long >/dev/null"
    ))
    .code(124);
}

#[test]
fn a_signal_cuts_a_costly_match_in_a_commands_output() {
    assert_ended_by_term(&format!(
        "{LONG_LINE}; exec sd --expect {COSTLY} cat long >/dev/null"
    ));
}

#[test]
fn the_deadline_cuts_the_first_walk_of_fresh() {
    // Twelve links to their own folder, nine deep, are five billion paths.
    sh("for i in $(seq 12); do ln -s . $i; done; sd -t 100ms --fresh --glob '*/*/*/*/*/*/*/*/*/none*'").code(124);
}

#[test]
fn a_locked_learn_file_gets_no_more_than_the_time_that_is_left() {
    // The lock goes when smartdelay's own wait of 3s is all but over.
    let fixture = Fixture::new();
    let _holder = fixture.start("exec 9>>h; flock 9; touch locked; await began; sleep 2.9");
    fixture
        .sh("await locked; sd -t 1s --learn h touch began")
        .success()
        .stderr(contains("cannot add this run"));
}

#[test]
fn a_pipe_is_read_as_fast_as_it_is_written() {
    sh(&format!(
        "sd {NO_HELP} --log <(seq 3000000; echo ready) ready"
    ))
    .success();
}

#[test]
fn a_line_that_comes_late_down_a_pipe_is_noticed() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("--log <(echo starting; await go; echo ready) ready");
    fixture.write("go", "");
    run.finish().success();
}

#[test]
fn a_pipe_that_never_ends_does_not_keep_the_attempts_from_running_out() {
    sh("sd -n 2 -d 1ms --log <(while echo busy; do sleep 0.001; done) ready").code(1);
}

/// A script that runs `script` with a file system at `hung` that never answers.
fn with_hung_file_system(script: &str) -> Option<Assert> {
    // Nobody reads the requests that the kernel puts on descriptor 9.
    let mount = "mkdir hung; exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 none hung";
    available(
        "FUSE and mount namespaces",
        &format!("unshare -m sh -ec '{mount}'"),
    )
    .then(|| {
        let fixture = Fixture::new();
        fixture.write("script", format!("set -e; {mount}; {script}"));
        fixture.sh("unshare -m bash script")
    })
}

#[test]
fn the_deadline_holds_on_a_hung_file_system() {
    for check in [
        "-f hung/x",
        "--gone hung/x",
        "--glob 'hung/*'",
        "--log hung/x ready",
        "--unix hung/x",
        "-f x --newer 'hung/*'",
        "hung/program",
    ] {
        if let Some(run) = with_hung_file_system(&format!("sd -t 200ms {check}")) {
            run.code(124);
        }
    }
}

#[test]
fn an_attempt_times_out_on_a_hung_file_system() {
    if let Some(run) = with_hung_file_system("sd -n 2 -T 50ms -f hung/x") {
        run.code(1)
            .stderr(contains("gave up after 2 attempts").and(contains("hung/x: timed out")));
    }
}

#[test]
fn under_any_a_hung_file_system_holds_up_no_other_file() {
    if let Some(run) = with_hung_file_system(&format!(
        "sd {NO_HELP} --any -f hung/a -f hung/b -f hung/c -f ."
    )) {
        run.success();
    }
}

#[test]
fn our_own_files_on_a_hung_file_system_do_not_outlast_the_deadline() {
    for (option, status) in [
        ("--report hung/r", 125),
        ("--learn hung/h", 124),
        ("--wake-on hung/w", 124),
    ] {
        if let Some(run) = with_hung_file_system(&format!("sd -t 200ms {option} false")) {
            run.code(status);
        }
    }
}

#[cfg(feature = "http")]
fn many_healthy_urls(count: usize) -> String {
    let port = crate::web::web(&[crate::web::reply("200", "ok")]).port;
    format!("--http localhost:{port} ").repeat(count)
}

#[test]
#[cfg(feature = "http")]
fn more_checks_than_descriptors_all_pass_in_one_attempt() {
    sh(&format!(
        "ulimit -n 64; sd -n 1 -T 0 {}",
        many_healthy_urls(300)
    ))
    .success();
}

#[test]
#[cfg(feature = "http")]
fn many_checks_pass_in_little_address_space() {
    sh(&format!(
        "ulimit -v 200000; sd -n 1 -T 0 {}",
        many_healthy_urls(300)
    ))
    .success();
}

#[test]
fn checks_that_wait_for_their_turn_lose_none_of_their_time() {
    let port =
        Port::closed().serve(|mut stream, _| drop(std::io::Read::read(&mut stream, &mut [0])));
    // Two at a time, these take longer together than -T gives each.
    let checks = format!("--tcp {port} ").repeat(24);
    sh(&format!(
        "ulimit -n 32; sd -n 1 -T 2s --tcp-hold 200ms {checks}"
    ))
    .success();
}
