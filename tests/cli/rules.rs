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
        ending("--expect '^2$' -c 'printf $SMARTDELAY_ATTEMPT'"),
        json!(["success", 0, 2])
    );
    assert_eq!(
        ending("--expect '--- PASS' -c 'echo --- PASS >&2'"),
        json!(["success", 0, 1])
    );
    assert_eq!(
        ending("--expect up echo down"),
        json!(["max_attempts", 1, 3])
    );
    assert_eq!(
        ending("--expect up -c 'echo up; exit 4'"),
        json!(["max_attempts", 4, 3])
    );
}

#[test]
fn retry_rules_stop_on_any_other_failure() {
    assert_eq!(
        ending("--retry-on 7 -c 'exit $((6 + SMARTDELAY_ATTEMPT))'"),
        json!(["stopped", 8, 2])
    );
    assert_eq!(
        ending("--retry-on 7 --retry-match busy -c 'echo busy; exit 2'"),
        json!(["max_attempts", 2, 3])
    );
    assert_eq!(
        ending("--retry-match busy -c 'echo broken; exit 2'"),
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
        ending("--stop-on 3 -c 'exit $((1 + SMARTDELAY_ATTEMPT))'"),
        json!(["stopped", 3, 2])
    );
    assert_eq!(
        ending("--retry-on 1 --stop-match denied -c 'echo denied >&2; false'"),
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
    sh("sd --stop-on 1 false").stderr(contains("false: exit 1 (listed in --stop-on)"));
}

#[test]
fn a_pattern_matches_across_reads_while_the_output_streams() {
    let fixture = Fixture::new();
    let mut run = fixture
        .start("sd -n 1 --expect '^ready$' -c 'printf rea >&2; await go; printf \"dy\\r\\n\" >&2'");
    run.await_stderr("rea");
    fixture.write("go", "");
    run.finish().success().stderr(contains("ready\r\n"));
}

#[test]
fn the_hook_runs_between_attempts_only() {
    sh("echo input | sd -q -n 3 -d 1ms --on-retry 'cat; echo after $SMARTDELAY_ATTEMPT' false")
        .code(1)
        .stdout("")
        .stderr("after 1\nafter 2\n");
    sh("sd -d 1ms --on-retry 'exit 5' -c '[ $SMARTDELAY_ATTEMPT = 2 ]'")
        .success()
        .stderr(contains("warning: --on-retry failed: exit 5"));
    sh("sd --stop-on 1 --on-retry 'echo hook' false")
        .code(1)
        .stderr(contains("hook").not());
    sh("sd -t 500ms --on-retry 'sleep 1000' false")
        .code(124)
        .stderr(contains("after 1 attempt"));
}
