//! The examples of schedules, the worker and reports.

use nix::sys::signal::Signal;

use super::{example, local_program, with_flaky};
use crate::fixture::*;

/// Makes `./send-one`, which takes a file from `spool` or else exits 3.
fn with_spool() -> Fixture {
    let fixture = Fixture::new();
    fixture.sh("mkdir spool sent; touch spool/a").success();
    let send = "set -- spool/*; [ -e $1 ] || exit 3; mv $1 sent";
    local_program(&fixture, "send-one", send);
    fixture
}

#[test]
fn the_plan_shows_fibonaccis_numbers() {
    sh(example("schedules", "--plan"))
        .success()
        .stdout(contains("fibonacci").and(contains("13.0s")));
}

#[test]
fn a_fixed_delay_has_no_jitter() {
    let fixture = with_flaky("sync");
    let run = fixture.start(example("schedules", "-s fixed"));
    run.await_stderr("next in ");
    assert!(run.stderr().contains("next in 5.00s"), "{}", run.stderr());
}

#[test]
fn an_exponential_schedule_retries() {
    let fixture = with_flaky("sync");
    let line = example("schedules", "-s exponential");
    fixture
        .sh(&format!("SMARTDELAY_JOURNAL=run {line}"))
        .success();
    assert_eq!(fixture.json("run")["schedule"], "exponential");
    assert_eq!(fixture.lines("calls"), 2);
}

#[test]
fn a_command_that_gets_further_is_tried_beyond_ten_attempts() {
    let fixture = Fixture::new();
    let sync = "echo copied $SMARTDELAY_ATTEMPT; [ $SMARTDELAY_ATTEMPT = 12 ]";
    local_program(&fixture, "sync", sync);
    fixture
        .sh(example("schedules", "--progress"))
        .success()
        .stderr(contains("after 12 attempts"));
}

#[test]
fn runs_that_take_turns_upload_every_item() {
    let fixture = with_flaky("upload");
    fixture.write("items", "a\nb\nc\n");
    fixture.sh(example("schedules", "--share")).success();
    fixture.sh("sort calls").stdout("a\na\nb\nb\nc\nc\n");
    assert!(fixture.exists("api.turns"));
}

#[test]
fn the_worker_goes_on_after_the_spool_is_empty() {
    let fixture = with_spool();
    let _worker = fixture.start(example("worker", "status 3"));
    fixture.await_file("sent/a");
    fixture.write("spool/b", "");
    fixture.await_file("sent/b");
}

#[test]
fn a_draining_worker_exits_0_on_term() {
    let fixture = with_spool();
    let mut worker = fixture.start(&format!("exec {}", example("worker", "--drain")));
    fixture.await_file("sent/a");
    worker.signal(Signal::SIGTERM);
    worker.finish().success();
}

#[test]
fn a_worker_counts_its_work_and_ends_when_idle() {
    let fixture = Fixture::new();
    let send = "[ -e sent ] && echo sent 0 || { touch sent; echo sent 7; }";
    local_program(&fixture, "send-batch", send);
    fixture
        .sh(example("worker", "--work-count"))
        .success()
        .stderr(contains("7 done"));
}

#[test]
fn verbose_ends_with_a_timeline() {
    with_flaky("upload")
        .sh(example("reports", "-v"))
        .success()
        .stderr(contains("timeline"));
}

#[test]
fn the_report_has_the_fields_that_the_screen_names() {
    let fixture = with_flaky("upload");
    let line = example("reports", "--report");
    fixture.sh(line).success().stderr("");
    let report = fixture.json("report.json");
    for field in "outcome exit_code attempts elapsed_ms checks history".split(' ') {
        assert!(report.get(field).is_some(), "{field}");
    }
}

#[test]
fn the_journal_is_summarized() {
    let fixture = with_flaky("upload");
    fixture.sh(example("reports", "--journal")).success();
    fixture
        .sh(example("reports", "--summarize"))
        .success()
        .stdout(contains("| upload |    1 |      0 |               1 |"));
}
