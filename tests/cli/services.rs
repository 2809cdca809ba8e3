//! `--start`: starting, waiting and running. `teardown.rs` has the stopping.

use crate::fixture::*;
use crate::server::{Port, hung};

/// A service that says that it is ready, and then stays.
pub const SERVER: &str = "'echo $$ >>pids; echo ready; exec sleep 1000'";

#[test]
fn the_command_runs_once_the_service_is_ready_and_its_status_is_ours() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -d 1h --start {SERVER} --says ready -- sh -c 'kill -0 $(cat pids) && exit 7'"
        ))
        .code(7)
        .stderr(
            contains("ready after ")
                .and(contains("; sh: exit 7 after "))
                .and(contains("; services stopped in ")),
        );
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn the_command_has_stdin_and_stdout_and_the_service_neither() {
    sh("echo input | sd --start 'cat; echo ready; sleep 1000' --says ready -- cat")
        .success()
        .stdout("input\n")
        .stderr(
            predicate::str::starts_with("ready\n")
                .or(contains("\nready\n"))
                .and(contains("input").not()),
        );
}

#[test]
fn no_limit_applies_to_the_command() {
    sh("sd -t 2s -T 1s --start 'sleep 1000' -f . -- sleep 2.5").success();
}

#[test]
fn a_command_that_is_not_found_gives_127_even_when_quiet() {
    sh("sd -q --start 'sleep 1000' -f . -- no-such-command")
        .code(127)
        .stderr(contains("no-such-command: not found"));
}

#[test]
fn a_service_that_fails_ends_the_wait_at_once_and_is_named() {
    sh("sd -q -t 0 -d 1h --start 'sleep 1000' --start 'echo no config; exit 3' -f never -- echo ran")
        .code(1)
        .stdout("")
        .stderr(contains("no config\n").and(contains("service 2 (echo ...) failed: exit 3")));
}

#[test]
fn a_service_that_exits_0_has_only_launched_something() {
    sh("sd -d 1h --start '(sleep 0.2; touch up) &' -f up -- echo ran")
        .success()
        .stdout("ran\n");
}

#[test]
fn a_service_that_fails_while_the_command_runs_gets_a_warning() {
    sh("sd --start 'await go; exit 4' -f . -- sh -c 'touch go; until grep -q warning log; do sleep 0.01; done' 2>log && cat log")
        .stdout(contains("warning: service 1 (await ...) crashed: exit 4").and(contains("sh: exit 0")));
}

#[test]
fn a_fatal_line_from_any_service_ends_the_wait() {
    sh("sd -t 0 -d 1h --stop-match FATAL --start 'await second; echo FATAL: disk; sleep 1000' -f . \
        --next --start 'touch second; sleep 1000' -f never -- echo ran")
    .code(1)
    .stdout("")
    .stderr(contains("service 1 (await ...): fatal line: FATAL: disk"));
}

#[test]
fn a_fatal_line_after_the_wait_changes_nothing() {
    sh("sd --stop-match FATAL --start 'await go; echo FATAL; touch said; sleep 1000' -f . -- sh -c 'touch go; await said'").success();
}

#[test]
fn a_stage_starts_once_the_checks_before_it_have_passed_and_those_are_not_repeated() {
    sh("sd --start 'sleep 0.1; touch db; sleep 1000' -f db \
        --next --start 'rm db && touch api; sleep 1000' -f api -- echo ran")
    .success()
    .stdout("ran\n");
}

#[test]
fn checks_before_the_first_service_are_a_stage_too() {
    sh("sd -n 1 -f never --next --start 'touch started' -f . -- true; echo $?; ls").stdout("1\n");
}

#[test]
fn each_stage_has_its_own_attempts_and_schedule() {
    let third = "-c '[ $SMARTDELAY_ATTEMPT = 3 ]'";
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
fn the_deadline_spans_all_stages() {
    sh("sd -t 2s --start true -c 'sleep 1.2' --next --start true -c 'sleep 1.2' -- true").code(124);
}

#[test]
fn the_commands_of_one_stage_run_in_order_and_stop_at_a_failure() {
    sh("sd -n 1 --start true -c 'echo one' --next -c 'echo two; exit 5' --next -c 'echo three' -- true")
        .code(5)
        .stderr(contains("one\ntwo\n").and(contains("three").not()));
}

#[test]
fn the_timeout_of_a_check_does_not_touch_a_services_daemon() {
    let service = "await checking; (setsid sleep 1000 & echo $! >pids); touch up";
    let check = "[ -e up ] || { touch checking; exec sleep 1000; }";
    sh(&format!(
        "sd -T 500ms --start '{service}' -c '{check}' -- sh -c 'kill -0 $(cat pids)'"
    ))
    .success();
}

#[test]
fn says_hears_only_its_own_groups_services() {
    sh(&format!("sd -n 3 -d 10ms --start {SERVER} -c 'await pids' --next --start 'sleep 1000' --says ready -- true"))
        .code(1)
        .stderr(contains("says ready: no matching line"));
}

#[test]
fn says_matches_a_prompt_that_has_no_line_end() {
    sh("sd -d 1h --start 'printf \"ready> \"; sleep 1000' --says ready -- true")
        .success()
        .stderr(contains("ready> \nsmartdelay: "));
}

#[test]
fn match_count_needs_that_many_lines() {
    sh(&format!(
        "sd -t 1s --start {SERVER} --says ready --match-count 2 -- true"
    ))
    .code(124)
    .stderr(contains("1 of 2 matching lines"));
    sh(&format!(
        "sd -d 1h --start {SERVER} --start {SERVER} --says ready --match-count 2 -- true"
    ))
    .success();
}

#[test]
fn match_count_applies_to_a_log() {
    crate::files::assert_noticed(
        "printf 'ready\\nready' >log",
        "--log log ready --match-count 3",
        "printf '\\nready' >>log",
    );
    sh("printf 'ready\\nready' >log; sd -n 5 -d 1ms --log log ready --match-count 3")
        .code(1)
        .stderr(contains("2 of 3"));
}

#[test]
fn a_capture_reaches_later_services_and_the_command() {
    sh(r"sd --start 'echo port 5173; sleep 1000' --says 'port (?<PORT>\d+)' \
        --next --start 'echo $SMARTDELAY_MATCH_PORT >seen' --non-empty -f seen -- sh -c 'cat seen; echo $SMARTDELAY_MATCH_PORT'")
    .success()
    .stdout("5173\n5173\n");
}

#[test]
fn a_capture_from_a_log_reaches_the_command_that_takes_our_place() {
    sh(r"echo 'token a b' >log; SMARTDELAY_MATCH_T=old sd --log log 'token (?<T>.*)' -- printenv SMARTDELAY_MATCH_T").stdout("a b\n");
}

#[test]
fn a_started_groups_log_counts_only_new_lines() {
    sh("echo ready >log; sd -n 3 -d 10ms --start 'echo starting >>log' --log log ready -- true")
        .code(1);
    sh("echo ready >log; sd --start 'echo ready >>log' --log log ready -- true").success();
}

#[test]
fn a_started_groups_log_may_be_written_anew_just_as_it_was() {
    sh("echo ready >log; touch -d yesterday log; sd --start 'sleep 0.05; echo ready >log' --log log ready -- true").success();
}

#[test]
fn fresh_counts_what_an_earlier_stage_has_made() {
    sh("touch -d yesterday x; sd -n 3 --start 'touch x; echo done' --says done --next --start true --fresh -f x -- true").success();
}

#[test]
fn a_server_that_answers_before_its_service_has_started_ends_the_run() {
    let (port, _stale) = hung();
    sh(&format!(
        "sd -q --start 'touch started' --tcp {port} -- touch ran; echo $?; ls"
    ))
    .stdout("1\n")
    .stderr(
        contains("an old server")
            .and(contains("--reuse"))
            .and(contains("--next")),
    );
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
fn a_flood_of_output_arrives_whole_at_a_slow_reader() {
    sh("set -o pipefail; sd -q --start 'seq 1000000; echo ready' --says ready -- true 2>&1 | { sleep 0.3; grep -vc ready; }").stdout("1000000\n");
}

#[test]
fn a_flood_and_a_stalled_reader_hold_up_nothing() {
    let flood = "--start 'seq 3000000; echo ready; exec yes' --says ready";
    sh(&format!(
        "mkfifo pipe; exec 3<>pipe; sd -t 0 {flood} -- echo ran 2>pipe"
    ))
    .success()
    .stdout("ran\n");
}

#[test]
fn output_that_had_to_be_dropped_is_owned_up_to() {
    sh("set -o pipefail; sd --start 'seq 3000000; echo ready' --says ready -- touch ran 2>&1 | { await ran; grep -c 'bytes of the services. output were dropped'; }").stdout("1\n");
}

#[test]
fn a_reader_that_pauses_until_after_the_end_loses_nothing() {
    sh("{ sd --start 'seq 100000; exit 3' -f never -- true; touch ended; } 2>&1 | { await ended; tail -n 2; }")
        .stdout(contains("100000\n").and(contains("failed: exit 3")));
}

#[test]
fn the_closing_line_starts_a_line_of_its_own() {
    sh("sd --start 'await go; printf partial; touch said; sleep 1000' -f . -- sh -c 'touch go; await said'").stderr(contains("partial\nsmartdelay: ready"));
}

#[test]
fn a_flood_takes_little_memory() {
    sh("ulimit -d 32768; sd --start 'head -c 300M /dev/zero; echo ready' --says ready -- true 2>/dev/null").success();
}

#[test]
fn then_runs_its_command_once_even_with_no_check() {
    sh("sd -t 1ms --stall 1ms -n 5 -s fixed --then sh -c 'sleep 0.1; echo once \"$@\"; exit 3' sh -- --next -n").code(3).stdout("once -- --next -n\n");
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
        ("--signal INT -f . -- ran", "--signal needs --start"),
        ("--signal GENTLY ran", "not a signal"),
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

#[test]
fn output_that_is_left_for_a_paused_reader_arrives_though_stderr_does_not_block() {
    if !available("perl", "perl -MFcntl -e 1") {
        return;
    }
    let unblock = "perl -MFcntl -e 'fcntl(STDERR, F_SETFL, O_NONBLOCK)'";
    let run = "sd -q --start 'seq 60000; touch printed; exec sleep 999' --file printed -- true";
    sh(&format!(
        "{{ {unblock}; {run}; touch ended; }} 2>&1 | {{ await ended; wc -l; }}"
    ))
    .stdout("60000\n");
}
