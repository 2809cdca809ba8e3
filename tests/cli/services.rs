//! `--start`: starting, waiting and running. `teardown.rs` has the stopping.

use crate::fixture::*;

/// A service that says that it is ready, and then stays.
pub const SERVER: &str = "'echo $$ >>pids; echo ready; exec sleep 1000'";

#[test]
fn no_limit_applies_to_the_command() {
    sh("sd -t 2s -T 1s --start 'sleep 1000' -f . -- sleep 2.5").success();
}

#[test]
fn the_deadline_spans_all_stages() {
    sh("sd -t 2s --start true -c 'sleep 1.2' --next --start true -c 'sleep 1.2' -- true").code(124);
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
    sh("touch -d yesterday x; sd --start 'touch x; echo done' --says done --next --start true --fresh -f x -- true").success();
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

#[test]
fn a_signal_that_cannot_be_sent_is_refused() {
    assert_refused("sd --signal INT -f . -- ran", "--signal needs --start");
    assert_refused("sd --signal GENTLY ran", "not a signal");
}

#[test]
fn each_service_gets_the_descriptors_of_the_caller() {
    sh("sd --start 'echo one >&3' --start 'echo two >&9' --log a one --log b two -- cat a b 3>a 9>b")
        .success()
        .stdout("one\ntwo\n");
}
