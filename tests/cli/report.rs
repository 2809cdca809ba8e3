//! The closing line, the timeline and the JSON.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn the_history_keeps_the_last_thousand() {
    let report = Fixture::new().report("-n 1200 --max-delay 1ms -f never");
    assert_eq!(
        history(&report, "attempt"),
        json!(Vec::from_iter(201..=1200))
    );
}

#[test]
fn an_interrupted_run_reports_too() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("-f never --report r.json");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM).stderr(contains(
        "smartdelay: interrupted by TERM after 1 attempt in ",
    ));
    let report = fixture.json("r.json");
    assert_eq!(
        (&report["outcome"], &report["exit_code"]),
        (&json!("interrupted"), &json!(143))
    );
}

#[test]
fn the_report_reaches_its_path_whatever_the_command_does_there() {
    sh("touch r.json; sd --report r.json rm r.json && cat r.json")
        .success()
        .stdout(contains(r#""outcome":"success""#));
    sh("echo before >&2; sd --report /dev/stderr true")
        .success()
        .stderr(contains("before\n{"));
    sh("sd --report /dev/full -f . -- echo ran")
        .code(125)
        .stdout("")
        .stderr(contains("no space left"));
}

#[test]
fn closed_or_full_streams_cause_no_panic() {
    for redirect in ["2>&-", ">&-", "<&-", "2>/dev/full", "<&- >&- 2>&-"] {
        sh(&format!("sd -v -n 2 -d 1ms -c 'exit 7' {redirect}")).code(7);
        sh(&format!("sd --no-such-flag {redirect}")).code(125);
    }
    for script in [
        "sd --help",
        "sd --plan",
        "sd --report - true",
        "sd --output clean echo x",
        "sd --expect x echo x",
    ] {
        sh(&format!("{script} >/dev/full"))
            .code(125)
            .stderr(contains("no space left"));
    }
    sh("sd --output clean echo lost >&-").code(125);
    sh("sd -n 1 sh -c 'echo lost' >&-").code(1);
}

#[test]
fn no_script_or_captured_text_is_in_a_report_or_a_journal() {
    for rest in [
        "--says 'token (?<T>.*)' -- true",
        "--stop-match token -f never -- true",
    ] {
        sh(&format!("sd -vv --report r --journal j --start 'echo token hunter2; sleep 1000' --teardown ': hunter2' {rest}; cat r j"))
            .stdout(contains("services").and(contains("hunter2").not()).and(contains("echo").not()));
    }
}

#[test]
fn messages_show_no_variable_that_a_script_sets() {
    sh("sd -v -n 1 --report - -c 'TOKEN=hunter2 false' 2>&1")
        .code(1)
        .stdout(contains("hunter2").not());
}

#[test]
fn a_disk_that_stalls_after_the_deadline_costs_neither_the_report_nor_the_status() {
    if available("strace", "strace -o /dev/null true") {
        let fixture = Fixture::new();
        let stalling = "strace -f -o /dev/null -P $PWD/r -e inject=write:delay_enter=600ms";
        fixture
            .sh(&format!("{stalling} sd -q -t 2 -f never --report r"))
            .code(124);
        assert_eq!(fixture.json("r")["outcome"], "timeout");
    }
}
