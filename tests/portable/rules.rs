//! Which failures are retried.

use crate::fixture::*;

/// The outcome, status and attempts of up to three.
fn ending(arguments: &str) -> Value {
    let report = Fixture::new().report(&format!("-n 3 -d 1ms {arguments}"));
    json!([report["outcome"], report["exit_code"], report["attempts"]])
}

#[test]
fn what_counts_as_success() {
    assert_eq!(
        ending("--success-on 1,7-9 -c 'exit 8'"),
        json!(["success", 0, 1])
    );
    assert_eq!(ending("--success-on 3 true"), json!(["max_attempts", 1, 3]));
    assert_eq!(
        ending("--expect '^2$' -c 'helper print @SMARTDELAY_ATTEMPT'"),
        json!(["success", 0, 2])
    );
    assert_eq!(
        ending("--expect '--- PASS' -c 'helper warn --- PASS'"),
        json!(["success", 0, 1])
    );
    assert_eq!(
        ending("--expect up echo down"),
        json!(["max_attempts", 1, 3])
    );
    assert_eq!(
        ending("--expect up -c 'helper echo up + exit 4'"),
        json!(["max_attempts", 4, 3])
    );
}

#[test]
fn retry_rules_stop_on_any_other_failure() {
    assert_eq!(
        ending("--retry-on 7 -c 'helper exit 7 8'"),
        json!(["stopped", 8, 2])
    );
    assert_eq!(
        ending("--retry-on 7 --retry-match busy -c 'helper echo busy + exit 2'"),
        json!(["max_attempts", 2, 3])
    );
    assert_eq!(
        ending("--retry-match busy -c 'helper echo broken + exit 2'"),
        json!(["stopped", 2, 1])
    );
    assert_eq!(
        ending("--retry-on 7 -T 50ms sleep 1000"),
        json!(["max_attempts", 124, 3])
    );
    assert_eq!(
        ending("--retry-on 127 no-such-command"),
        json!(["max_attempts", 127, 3])
    );
}

#[test]
fn stop_rules_beat_retry_rules_and_leave_other_failures_alone() {
    assert_eq!(
        ending("--stop-on 3 -c 'helper exit 2 3'"),
        json!(["stopped", 3, 2])
    );
    assert_eq!(
        ending("--retry-on 1 --stop-match denied -c 'helper warn denied + false'"),
        json!(["stopped", 1, 1])
    );
    assert_eq!(
        ending("--stop-match denied echo denied"),
        json!(["success", 0, 1])
    );
    assert_eq!(
        ending("--stop-on 124 -T 50ms sleep 1000"),
        json!(["stopped", 124, 1])
    );
    sh("sd --stop-on 1 false")
        .code(1)
        .stderr(contains("false: exit 1 (listed in --stop-on)"));
}

#[test]
fn a_pattern_matches_across_reads_while_the_output_streams() {
    let fixture = Fixture::new();
    let mut run = fixture
        .start("sd -n 1 --expect '^ready$' helper print rea + await go + print 'dy\r\n' >&2");
    run.await_stderr("rea");
    fixture.write("go", "");
    run.finish().success().stderr(contains("ready\r\n"));
}

#[test]
fn the_hook_runs_between_attempts_only() {
    Fixture::new()
        .pipe_into(
            "sd -q -n 3 -d 1ms --on-retry 'helper cat + echo after @SMARTDELAY_ATTEMPT' false",
            "input\n",
        )
        .code(1)
        .stdout("")
        .stderr("after 1\nafter 2\n");
    sh("sd -d 1ms --on-retry 'exit 5' -c 'helper pass-on 2'")
        .success()
        .stderr(contains("warning: --on-retry failed: exit 5"));
    sh("sd --stop-on 1 --on-retry 'helper echo hook' false")
        .code(1)
        .stderr(contains("hook").not());
    sh("sd -t 500ms --on-retry 'sleep 1000' false")
        .code(124)
        .stderr(contains("after 1 attempt"));
}

#[test]
fn the_hook_finds_the_last_status() {
    sh("sd -q -n 3 -d 1ms --on-retry 'helper echo @SMARTDELAY_STATUS' -c 'helper exit 5 6 7'")
        .code(7)
        .stderr("5\n6\n");
}

#[test]
fn an_attempt_that_falls_silent_is_stopped_and_counts_as_timed_out() {
    let report = Fixture::new()
        .report("-n 2 -d 1ms --stall 200ms --retry-on 9 -c 'helper echo working + sleep 1000'");
    assert_eq!(report["exit_code"], 124);
    assert_eq!(
        history(&report, "reason"),
        json!(vec!["timed out: no output for 200ms"; 2])
    );
}

const ASKS: &str = r"--retry-after-match 'retry after (\S+)'";

#[test]
fn the_last_delay_that_the_output_asks_for_is_kept_beyond_the_longest() {
    let report = Fixture::new().report(&format!(
        "-n 2 --max-delay 1ms {ASKS} -c 'helper echo retry after 1h + echo retry after 0.3 + false'"
    ));
    assert_eq!(history(&report, "delay_ms"), json!([300.0, null]));
    assert!(report["history"][1]["started_ms"].as_f64().unwrap() >= 300.0);
}

#[test]
fn a_delay_that_the_output_asks_for_is_not_shortened_for_the_deadline() {
    let report = Fixture::new().report(&format!(
        "-t 1s {ASKS} -c 'helper echo retry after 1h + false'"
    ));
    assert_eq!(
        (&report["outcome"], &report["attempts"]),
        (&json!("timeout"), &json!(1))
    );
}

#[test]
fn a_worker_too_waits_as_long_as_its_output_asks() {
    let report = Fixture::new().report(&format!(
        "--worker --idle-on 3 -n 2 -d 1ms {ASKS} -c 'helper echo retry after 200ms + false'"
    ));
    assert_eq!(history(&report, "delay_ms"), json!([200.0, null]));
}

#[test]
fn a_capture_that_is_no_duration_gets_a_warning_and_the_usual_delay() {
    sh(&format!(
        "sd -n 2 -d 1ms {ASKS} -c 'helper echo retry after lunch + false'"
    ))
    .code(1)
    .stderr(contains("captured 'lunch', which is no duration"));
}

#[test]
fn stall_and_retry_after_match_need_what_they_work_on() {
    assert_refused("sd --stall 1s -f . -- ran", "--stall needs a command");
    assert_refused(
        "sd --retry-after-match later ran",
        "needs a group that captures the delay",
    );
}
