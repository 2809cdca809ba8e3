//! The loop: attempts, limits, progress, and the command that follows the checks.

use crate::fixture::*;

#[test]
fn fails_twice_and_then_passes() {
    sh("sd -d 1ms helper warn @SMARTDELAY_ATTEMPT + pass-on 3")
        .success()
        .stderr(
            contains("attempt 2 failed: helper: exit 1; next in ")
                .and(contains("\n3\nsmartdelay: succeeded after 3 attempts in ")),
        );
}

#[test]
fn giving_up_passes_the_last_status_on() {
    let report = Fixture::new().report("-n 3 -d 1ms --jitter 0 helper exit 5 6 7");
    assert_eq!(
        (&report["outcome"], &report["exit_code"]),
        (&json!("max_attempts"), &json!(7))
    );
    assert_eq!(history(&report, "delay_ms"), json!([1.0, 2.0, null]));
    sh("sd -n 1 -d 1h false").code(1);

    sh("sd -n 2 -d 1ms -f never")
        .code(1)
        .stderr(contains("gave up after 2 attempts"));
}

#[test]
fn the_deadline_ends_a_hanging_attempt_and_a_long_delay_and_never_early() {
    for arguments in [
        "sleep 1000",
        "-d 1h false",
        "-d 1h -f never",
        "-d 1h helper sleep .2 + false",
    ] {
        // A report's own file gets only a moment after the deadline, which a busy disk can outlast.
        let ended = sh(&format!("sd --report - -t 300ms {arguments}")).code(124);
        let report: Value = serde_json::from_str(&ended.text()).unwrap();
        assert_eq!(
            (&report["outcome"], &report["exit_code"]),
            (&json!("timeout"), &json!(124))
        );
        assert!(report["elapsed_ms"].as_f64().unwrap() >= 300.0);
    }
}

#[test]
fn an_attempt_that_times_out_is_retried() {
    let report = Fixture::new().report("-n 2 -T 100ms -d 1ms sleep 1000");
    assert_eq!(
        (&report["outcome"], &report["exit_code"]),
        (&json!("max_attempts"), &json!(124))
    );
    assert_eq!(
        history(&report, "reason"),
        json!(["timed out", "timed out"])
    );
}

#[test]
fn a_command_that_cannot_run_is_tried_once() {
    sh("sd no-such-command")
        .code(127)
        .stderr(contains("after 1 attempt").and(contains("no-such-command: not found")));
    sh("sd -q 'ls -l'").code(127).stderr(contains("use -c"));

    sh("sd --success-on 127 no-such-command").code(127);
}

#[test]
fn progress_does_not_count_toward_the_default_limit() {
    let report = Fixture::new().report("-s adaptive --max-delay 1ms -c 'helper exit 1 2 3 4 5 6'");
    assert_eq!(report["attempts"], 15);
}

#[test]
fn the_command_after_the_checks_runs_once_and_without_limits() {
    sh("sd -f . -- helper echo once + exit 9")
        .code(9)
        .stdout("once\n");
    sh("sd -t 2s -T 2s -f . -- sleep 2.2").success();
    sh("sd -n 1 -f never -- echo ran").code(1).stdout("");
    sh("sd -f . -- no-such-command")
        .code(127)
        .stderr(contains("no-such-command: not found"));
}

#[test]
fn the_command_runs_only_when_it_is_up_to_it() {
    sh("sd -n 1 -f never -c 'helper echo ran'")
        .code(1)
        .stdout("")
        .stderr(contains(format!(
            "file never: not found; {SHELL}: not tried"
        )));
    sh("sd --any -f . -f never -c 'helper echo ran'")
        .success()
        .stdout("");
    sh("sd --any -f never -c 'helper echo ran'")
        .success()
        .stdout("ran\n");
    sh("sd --any -n 1 -f never -c 'exit 4'").code(4);
}

#[test]
fn invert_passes_on_a_failure_but_not_on_a_check_that_was_not_made() {
    sh("sd --invert -d 1ms -c 'helper exit 0 0 1'")
        .success()
        .stderr(contains("after 3 attempts"));
    sh("sd --invert -n 2 -d 1ms true")
        .code(1)
        .stderr(contains("true: exit 0"));
    sh("sd --invert no-such-command").code(127);

    sh("sd --invert -n 1 -T 50ms sleep 1000").code(124);
    sh("sd --invert -f never && sd --invert --gone .").success();
}

#[test]
fn a_script_is_run_by_the_systems_shell() {
    sh("sd -n 1 -c 'false || helper echo one && helper echo two >file && cat file && exit 7'")
        .code(7)
        .stdout("one\ntwo\n")
        .stderr(contains(format!("{SHELL}: exit 7")));
}

#[test]
fn the_command_after_the_checks_gets_all_of_stdin() {
    Fixture::new()
        .pipe_into("sd -c cat -- cat", "input\n")
        .stdout("input\n");
}
