//! A service's output: what is searched before the command runs, and how it reaches stderr.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn a_fatal_line_that_was_written_before_the_checks_passed_is_never_missed() {
    let run = "sd -q --stop-match FATAL --start 'seq 50000; echo FATAL; : >f; sleep 999' -f f -- echo ran";
    sh(&format!(
        "for run in $(seq 20); do rm -f f; {run} 2>err; echo $?; done | uniq"
    ))
    .stdout("1\n");
}

#[test]
fn a_fatal_line_is_found_though_the_reader_has_paused() {
    // The queue and two pipes hold all of it, so the check passes while the line is still unread.
    let service = "yes 123456789 | head -c 1120000; echo FATAL; : >f; sleep 999";
    let run = format!("sd -q --stop-match FATAL --start '{service}' -f f -- touch ran");
    sh(&format!(
        "{{ {run}; echo $? >status; }} 2>&1 | {{ await status; tail -n 1; }}; cat status; [ ! -e ran ]"
    ))
    .stdout(contains("fatal line: FATAL").and(predicate::str::ends_with("\n1\n")));
}

#[test]
fn a_service_that_failed_before_the_checks_passed_is_never_missed() {
    let gone = "await pid; while grep -qs '^State:.[^Z]' /proc/$(cat pid)/status; do :; done";
    sh(&format!(
        r#"sd --start 'echo $$ >new; mv new pid; exit 3' -c "{}" -- echo ran"#,
        gone.replace('$', r"\$")
    ))
    .code(1)
    .stdout("");
}

/// Runs a service that prints 10 KB at a time, cut in mid-line, beside a command that prints too.
/// Gives the lines of the log that are neither's, nor ours.
fn broken_lines(redirect: &str) -> Assert {
    let fixture = Fixture::new();
    fixture.program(
        "service",
        "touch up; yes service-service-service-service | head -n 100000 | dd bs=10000 iflag=fullblock status=none
         touch printed; exec sleep 999",
    );
    fixture.program("tests", "until [ -e printed ]; do echo tests; done");
    fixture.sh(&format!(
        "set -o pipefail; sd -v --start service -f up -- tests {redirect} || exit
         grep -cx service-service-service-service log
         grep -E 'service-|tests' log | grep -vxE 'service(-service){{3}}|tests|smartdelay: ready .*'; true"
    ))
}

#[test]
fn lines_reach_a_file_whole_while_the_command_prints_too() {
    broken_lines(">log 2>&1").success().stdout("100000\n");
}

#[test]
fn lines_reach_a_pipe_whole_while_the_command_prints_too() {
    broken_lines("2>&1 | cat >log").success().stdout("100000\n");
}

#[test]
fn our_line_does_not_land_inside_a_commands() {
    sh("sd -n 1 --expect never -c 'printf partial >&2'")
        .code(1)
        .stderr(predicate::str::starts_with("partial\nsmartdelay: gave up"));
}

/// Suspends smartdelay, for longer than a reader may stall, while its service floods.
fn assert_nothing_is_lost_to_a_suspension(redirect: &str) {
    let fixture = Fixture::new();
    let service = "echo $(ps -o ppid= -p $PPID) >new; mv new pid; seq 3000000; await resumed; touch printed; exec sleep 999";
    let mut run = fixture.start(&format!(
        "set -o pipefail; sd -q --start '{service}' -f printed -- true {redirect}"
    ));
    fixture.await_file("pid");
    let suspend = "kill -STOP $(cat pid) && sleep 1.2; kill -CONT $(cat pid) && touch resumed";
    fixture.sh(suspend).success();
    run.finish().success();
    assert_eq!(fixture.lines("log"), 3_000_000);
}

#[test]
fn a_suspension_loses_nothing_on_the_way_to_a_file() {
    assert_nothing_is_lost_to_a_suspension("2>log");
}

#[test]
fn a_suspension_loses_nothing_on_the_way_to_a_pipe() {
    assert_nothing_is_lost_to_a_suspension("2>&1 | cat >log");
}

#[test]
fn a_capture_that_no_variable_can_hold_ends_the_run_and_the_teardown_still_runs() {
    let service = "printf \"token %0140000d\\n\" 0; sleep 999";
    sh(&format!(
        r"sd --start '{service}' --says 'token (?<T>\S+)' --teardown 'echo torn >&3' -- echo ran 3>&1"
    ))
    .code(125)
    .stdout("torn\n")
    .stderr(contains("(?<T>) captured 140000 bytes").and(contains("the limit is 131052")));
}

#[test]
fn a_capture_that_nothing_is_given_may_be_of_any_length() {
    sh(r"printf 'token %0140000d\n' 0 >log; sd --log log 'token (?<T>\S+)'").success();
}

#[test]
fn a_capture_at_the_limit_reaches_the_command() {
    sh(r"printf 'token %0131052d\n' 0 >log; sd --log log 'token (?<T>\S+)' -- sh -c 'echo ${#SMARTDELAY_MATCH_T}'")
        .success()
        .stdout("131052\n");
}

#[test]
fn a_signal_ends_the_run_while_a_search_is_behind() {
    let fixture = Fixture::new();
    let flood = "touch up; exec yes abababababababababababababababababababab";
    let mut run = fixture.start(&format!(
        "exec sd -t 0 --stop-match '(a|b){{200}}c' --start '{flood}' -f never -- true 2>/dev/null"
    ));
    fixture.await_file("up");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
}

#[test]
fn a_fatal_last_line_needs_no_line_end() {
    sh("sd -t 0 -d 1h --stop-match 'FATAL$' --start 'printf FATAL' -f never -- true")
        .code(1)
        .stderr(contains("fatal line: FATAL"));
}

#[test]
fn a_prompt_is_shown_while_its_service_hangs() {
    let fixture = Fixture::new();
    let mut run =
        fixture.start("exec sd -q -t 0 --start 'printf Continue?; sleep 999' -f go -- true");
    run.await_stderr("Continue?");
    fixture.write("go", "");
    run.finish().stderr("Continue?\n");
}

#[test]
fn a_stalled_reader_is_found_out_though_our_log_goes_on() {
    let run = "sd -v -t 0 -s fixed -d 20ms --start 'seq 1000000; : >f; sleep 999' -f f -- echo ran";
    sh(&format!("mkfifo pipe; exec 3<>pipe; {run} 2>pipe")).stdout("ran\n");
}

#[test]
fn output_that_a_slow_search_holds_up_is_passed_on_at_the_end() {
    let fixture = Fixture::new();
    fixture.write("big", "caf\u{e9} au lait, encore et encore\n".repeat(1000));
    let says = r"--says '\b(?:\w{0,40}\W?){150}\b[xyz]\b'";
    fixture
        .sh(&format!(
            "sd --start 'cat big; touch said; sleep 999' {says} --start 'await said; exit 3' -- true 2>err"
        ))
        .code(1);
    assert_eq!(fixture.read("err").matches("au lait").count(), 1000);
}

#[test]
fn a_paused_reader_loses_nothing_though_there_is_no_temporary_folder() {
    let run = "TMPDIR=/nonexistent sd -q --start 'seq 50000; : >f; sleep 999' -f f -- true";
    sh(&format!(
        "{{ {run} && touch ended; }} 2>&1 | {{ await ended; wc -l; }}"
    ))
    .stdout("50000\n");
}
