//! `--start`: starting, waiting and running. `teardown.rs` has the stopping.

use crate::fixture::*;
use crate::support::server::{Port, hung};

/// A service that says that it is ready, and then stays.
pub const SERVER: &str = "'helper note-pid pids + echo ready + sleep 1000'";

#[test]
fn the_command_runs_once_the_service_is_ready_and_its_status_is_ours() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -d 1h --start {SERVER} --says ready -- helper exit 7"
        ))
        .code(7)
        .stderr(
            contains("ready after ")
                .and(contains("; helper: exit 7 after "))
                .and(contains("; services stopped in ")),
        );
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn the_command_has_stdin_and_stdout_and_the_service_neither() {
    Fixture::new()
        .pipe_into(
            "sd --start 'helper cat + echo ready + sleep 1000' --says ready -- cat",
            "input\n",
        )
        .success()
        .stdout("input\n")
        .stderr(
            predicate::str::starts_with("ready\n")
                .or(contains("\nready\n"))
                .and(contains("input").not()),
        );
}

#[test]
fn a_command_that_is_not_found_gives_127_even_when_quiet() {
    sh("sd -q --start 'sleep 1000' -f . -- no-such-command")
        .code(127)
        .stderr(contains("no-such-command: not found"));
}

#[test]
fn a_service_that_fails_ends_the_wait_at_once_and_is_named() {
    sh("sd -q -t 0 -d 1h --start 'sleep 1000' --start 'helper echo no config + exit 3' -f never -- echo ran")
        .code(1)
        .stdout("")
        .stderr(contains("no config\n").and(contains("service 2 (helper ...) failed: exit 3")));
}

#[test]
fn a_service_that_exits_0_has_only_launched_something() {
    sh("sd -d 1h --start 'helper spawn sleep 0.2 ++ touch up' -f up -- echo ran")
        .success()
        .stdout("ran\n");
}

#[test]
fn a_service_that_fails_while_the_command_runs_gets_a_warning() {
    sh("sd --start 'helper await go + exit 4' -f . -- helper touch go + await log warning 2>log && cat log")
        .stdout(contains("warning: service 1 (helper ...) crashed: exit 4").and(contains("helper: exit 0")));
}

#[test]
fn a_fatal_line_from_any_service_ends_the_wait() {
    sh("sd -t 0 -d 1h --stop-match FATAL --start 'helper await second + echo FATAL: disk + sleep 1000' -f . \
        --next --start 'helper touch second + sleep 1000' -f never -- echo ran")
    .code(1)
    .stdout("")
    .stderr(contains("service 1 (helper ...): fatal line: FATAL: disk"));
}

#[test]
fn a_fatal_line_after_the_wait_changes_nothing() {
    sh("sd --stop-match FATAL --start 'helper await go + echo FATAL + touch said + sleep 1000' -f . -- helper touch go + await said").success();
}

#[test]
fn a_stage_starts_once_the_checks_before_it_have_passed_and_those_are_not_repeated() {
    sh(
        "sd --start 'helper sleep 0.1 + touch db + sleep 1000' -f db \
        --next --start 'helper rm db + touch api + sleep 1000' -f api -- echo ran",
    )
    .success()
    .stdout("ran\n");
}

#[test]
fn checks_before_the_first_service_are_a_stage_too() {
    let fixture = Fixture::new();
    fixture
        .sh("sd -n 1 -f never --next --start 'touch started' -f . -- true")
        .code(1);
    assert!(!fixture.exists("started"));
}

#[test]
fn each_stage_has_its_own_attempts_and_schedule() {
    let third = "-c 'helper pass-on 3'";
    let report = Fixture::new().report(&format!(
        "-n 3 -d 1ms --jitter 0 --start true {third} --next --start true {third} -- true"
    ));
    assert_eq!(
        history(&report, "delay_ms"),
        json!([1.0, 2.0, null, 1.0, 2.0, null])
    );
    assert_eq!(history(&report, "attempt"), json!([1, 2, 3, 4, 5, 6]));
}

#[test]
fn the_commands_of_one_stage_run_in_order_and_stop_at_a_failure() {
    sh("sd -n 1 --start true -c 'helper echo one' --next -c 'helper echo two + exit 5' --next -c 'helper echo three' -- true")
        .code(5)
        .stderr(contains("one\ntwo\n").and(contains("three").not()));
}

#[test]
fn says_hears_only_its_own_groups_services() {
    sh(&format!("sd -n 3 -d 10ms --start {SERVER} -c 'await pids' --next --start 'sleep 1000' --says ready -- true"))
        .code(1)
        .stderr(contains("says ready: no matching line"));
}

#[test]
fn says_matches_a_prompt_that_has_no_line_end() {
    sh("sd -d 1h --start 'helper print ready: + sleep 1000' --says ready -- true")
        .success()
        .stderr(contains("ready:\nsmartdelay: "));
}

#[test]
fn match_count_applies_to_a_log() {
    assert_noticed(
        "helper print 'ready\nready' >log",
        "--log log ready --match-count 3",
        "helper print '\nready' >>log",
    );
    sh("helper print 'ready\nready' >log; sd -n 5 -d 1ms --log log ready --match-count 3")
        .code(1)
        .stderr(contains("2 of 3"));
}

#[test]
fn a_capture_reaches_later_services_and_the_command() {
    sh(r"sd --start 'helper echo port 5173 + sleep 1000' --says 'port (?<PORT>\d+)'
        --next --start 'helper write seen @SMARTDELAY_MATCH_PORT' --non-empty -f seen -- helper cat seen + echo @SMARTDELAY_MATCH_PORT")
    .success()
    .stdout("5173\n5173\n");
}

#[test]
fn a_capture_from_a_log_reaches_the_command_that_takes_our_place() {
    sh(r"echo 'token a b' >log; SMARTDELAY_MATCH_T=old sd --log log 'token (?<T>.*)' -- printenv SMARTDELAY_MATCH_T").stdout("a b\n");
}

#[test]
fn a_server_that_answers_before_its_service_has_started_ends_the_run() {
    let (port, _stale) = hung();
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -q --start 'touch started' --tcp {port} -- touch ran"
        ))
        .code(1)
        .stderr(
            contains("an old server")
                .and(contains("--reuse"))
                .and(contains("--next")),
        );
    assert!(!fixture.exists("started") && !fixture.exists("ran"));
}

#[test]
fn a_server_in_a_group_of_its_own_is_not_taken_for_a_stale_one() {
    let (port, _other) = hung();
    sh(&format!(
        "sd --start {SERVER} --says ready --next --tcp {port} -- true"
    ))
    .success();
}

#[test]
fn an_inverted_check_is_not_taken_for_a_stale_server() {
    let port = Port::closed();
    sh(&format!(
        "sd --start true --invert --tcp {} -- true",
        port.number
    ))
    .success();
}

#[test]
fn reuse_starts_and_stops_nothing_if_all_servers_answer() {
    let ((port, _server), fixture) = (hung(), Fixture::new());
    let group = format!(
        "--start 'touch started' --teardown 'touch stopped' --reuse --tcp {port} --says x --log log x"
    );
    let report = fixture.report(&format!("-n 1 {group} -- true"));
    assert_eq!(
        report["services"],
        json!([{"group": 1, "reused": true, "exit_code": null}])
    );
    assert!(report["exit_code"] == 0 && !fixture.exists("started") && !fixture.exists("stopped"));
}

#[test]
fn reuse_takes_no_old_file_for_a_fresh_one() {
    let ((port, _server), fixture) = (hung(), Fixture::new());
    fixture.write("old", "");
    for check in ["--file old", "--glob old"] {
        fixture
            .sh(&format!(
                "sd -n 1 --start true --reuse --tcp {port} {check} --fresh -- touch ran"
            ))
            .code(1)
            .stderr(contains("is reused"));
    }
    assert!(!fixture.exists("ran"));
}

#[test]
fn reuse_starts_the_services_if_only_some_servers_answer() {
    let ((up, _server), down, fixture) = (hung(), Port::closed(), Fixture::new());
    let mut run = fixture.start(&format!(
        "sd --start 'touch started' --reuse --tcp {up} --tcp {} -- true",
        down.number
    ));
    fixture.await_file("started");
    let _listener = down.open();
    run.finish().success();
}

#[test]
fn then_stands_in_place_of_two_dashes() {
    sh("sd -n 1 -f never --then echo ran").code(1).stdout("");
    sh("sd --start true -f . --then echo ran")
        .success()
        .stdout("ran\n");
}

#[test]
fn what_cannot_work_is_refused() {
    for (arguments, cause) in [
        ("--start ran -f .", "--start needs a COMMAND"),
        ("--start ran -- true", "--start needs a check in its group"),
        (
            "-f . --next --start ran -- true",
            "--start needs a check in its group",
        ),
        ("--start '' -f . -- ran", "is a variable unset?"),
        ("--start ran --any -f . -- true", "does not go with"),
        (
            "--any -f . --next --start ran -f . -- true",
            "does not go with",
        ),
        (
            "--start ran --worker --idle-on 1 -c true",
            "does not go with",
        ),
        (
            "--start ran -f . --report - -- true",
            "--report - does not go with --start",
        ),
        (
            "--start ran -c true -c true -- true",
            "only once in a group",
        ),
        (
            "--start true -f . --next --says x -- ran",
            "--says needs --start in its group",
        ),
        ("--start ran --says x --invert -- true", "does not go with"),
        ("--teardown ran -f . -- true", "--teardown needs --start"),
        ("--reuse --tcp 1 -- ran", "--reuse needs --start"),
        ("--start ran --reuse -f . -- true", "--reuse needs a server"),
        (
            "--match-count 2 -f . -- ran",
            "--match-count needs --log or --says",
        ),
        ("--match-count 0 --log a b -- ran", "1 or more"),
        ("-f . --then", "--then"),
        ("--then ''", "is a variable unset?"),
    ] {
        assert_refused(&format!("sd {arguments}"), cause);
    }
}
