//! `--worker`.

use crate::fixture::*;

/// A worker whose runs do as `steps` say, one each, and then its report.
fn worker(options: &str, steps: &[&str]) -> Value {
    let runs = steps.len();
    let on_run = |(run, steps): (usize, &&str)| {
        format!("on {run} {}", steps.replace('+', &format!("+ on {run}")))
    };
    let steps = Vec::from_iter((1..).zip(steps).map(on_run)).join(" + ");
    Fixture::new().report(&format!(
        "--worker -d 8ms --jitter 0 -n {runs} {options} helper {steps}"
    ))
}

fn totals(report: &Value) -> Value {
    json!(["outcome", "exit_code", "rounds", "work", "errors"].map(|key| &report[key]))
}

#[test]
fn drains_the_work_and_then_follows_the_load() {
    let report = worker(
        "--idle-on 3",
        &[
            "exit 3", "exit 3", "true", "true", "exit 3", "exit 3", "true",
        ],
    );
    assert_eq!(
        history(&report, "delay_ms"),
        json!([16.0, 32.0, null, null, 16.0, 32.0, null])
    );
    assert_eq!(totals(&report), json!(["success", 0, 5, 3, 0]));
    assert_eq!(
        (&report["mode"], &report["schedule"]),
        (&json!("worker"), &json!("adaptive"))
    );
}

#[test]
fn work_counts_add_up_and_meet_the_target() {
    let steps = [
        "echo sent 2 + warn sent 1",
        "echo sent 4",
        "echo sent 0",
        "echo sent 11",
        "true",
        "echo sent 4",
        "true",
        "true",
    ];
    let report = worker(r"--work-count 'sent (\d+)' --target 5-10", &steps);
    assert_eq!(
        history(&report, "delay_ms"),
        json!([null, null, 8.0, null, 4.0, null, 8.0, null])
    );
    assert_eq!(totals(&report), json!(["success", 0, 4, 22, 0]));
    assert_eq!(
        totals(&worker("--work-count 'sent (.*)'", &["echo sent many"])),
        json!(["max_attempts", 1, 1, 0, 1])
    );
}

#[test]
fn errors_back_off_and_only_a_last_one_fails_the_run() {
    let report = worker("--idle-on 3", &["exit 9", "true", "exit 9", "exit 3"]);
    assert_eq!(
        history(&report, "delay_ms"),
        json!([16.0, null, 32.0, null])
    );
    assert_eq!(totals(&report), json!(["success", 0, 3, 1, 2]));
    assert_eq!(
        totals(&worker("--idle-on 3", &["true", "exit 9"])),
        json!(["max_attempts", 9, 1, 1, 1])
    );
    assert_eq!(
        totals(&worker("--idle-on 3 --stop-on 9", &["exit 9", "true"])),
        json!(["stopped", 9, 1, 0, 1])
    );
    assert_eq!(
        totals(&worker("--idle-on 3", &["exit 127", "true"])),
        json!(["stopped", 127, 1, 0, 1])
    );
    assert_eq!(
        totals(&worker("--idle-on 1-255", &["exit 127", "true"])),
        json!(["stopped", 127, 1, 0, 1])
    );
    assert_eq!(
        worker(
            "--idle-on 1 --stop-match FATAL",
            &["echo FATAL + false", "true"]
        )["outcome"],
        "stopped"
    );
    assert_eq!(
        worker("--idle-on 1 --retry-on 7", &["false", "true"])["outcome"],
        "success"
    );
    assert_eq!(
        totals(&worker("--idle-on 3 -T 50ms", &["sleep 1000"])),
        json!(["max_attempts", 124, 1, 0, 1])
    );
}

#[test]
fn only_errors_are_logged() {
    sh("sd --worker --idle-on 1 --max-delay 1ms -n 10 false").stderr(contains("\n").count(1));
    sh("sd --worker --idle-on 3 -d 1ms -n 2 --on-retry 'helper echo hook' false")
        .code(1)
        .stderr(contains("run 1 failed: false: exit 1; next in ").and(contains("hook")));
}

#[test]
fn the_deadline_lets_a_job_finish_and_fits_no_other_in() {
    sh("sd --worker --idle-on 3 -t 100ms -c 'helper sleep 0.4 + echo finished'")
        .success()
        .stdout("finished\n");
    sh("sd --worker --idle-on 3 -t 300ms -d 1h -c 'helper echo ran + exit 3'")
        .success()
        .stdout("ran\n");
    sh("sd --worker --idle-on 3 -t 300ms -d 1h -c 'exit 9'").code(9);
}

#[test]
fn a_worker_that_would_have_to_guess_is_refused() {
    for (options, cause) in [
        ("", "needs --idle-on CODES or --work-count"),
        ("--idle-on 0", "--idle-on lists 0"),
        ("--work-count 'sent .*'", "needs a group"),
        ("--work-count '('", "not a valid regex"),
        ("--idle-on 3 --target 10-5", "backwards"),
        ("--idle-on 3 --target few", "LOW-HIGH"),
        ("--idle-on 3 -f x", "--file does not go with --worker"),
        ("--idle-on 3 -c true", "not both"),
    ] {
        assert_refused(&format!("sd --worker {options} -- ran"), cause);
    }
}
