//! `--fail-match`.

use crate::fixture::*;

#[test]
fn a_matching_line_on_either_stream_fails_the_attempt() {
    for script in [
        "helper echo ERROR",
        "helper warn ERROR",
        "helper print ERROR",
    ] {
        sh(&format!("sd -n 2 -d 1ms --fail-match ^ERROR -c '{script}'"))
            .code(1)
            .stderr(contains("after 2 attempts"))
            .stderr(contains("exit 0, but a line matched --fail-match"));
    }
}

#[test]
fn a_line_of_an_earlier_attempt_does_not_count() {
    sh("sd -d 1ms --output clean --fail-match 'try [12]' -c 'helper echo try @SMARTDELAY_ATTEMPT'")
        .success()
        .stdout("try 3\n");
}

#[test]
fn a_failing_status_is_passed_on() {
    sh("sd -n 1 --fail-match ERROR -c 'helper echo ERROR + exit 7'").code(7);
}

#[test]
fn it_overrules_expect_and_success_on() {
    sh("sd -n 1 --fail-match ERROR --expect done -c 'helper echo ERROR + echo done'").code(1);
    sh("sd -n 1 --fail-match ERROR --success-on 3 -c 'helper echo ERROR + exit 3'").code(1);
}

#[test]
fn stop_match_then_ends_the_retries() {
    let report = Fixture::new().report("--fail-match ERROR --stop-match denied echo ERROR denied");
    assert_eq!(report["outcome"], "stopped");
    assert_eq!(report["attempts"], 1);
}

#[test]
fn to_a_worker_it_is_an_error_and_neither_work_nor_idleness() {
    for status in [0, 3] {
        let options = "--worker --idle-on 3 -n 1 --fail-match ERROR";
        let report =
            Fixture::new().report(&format!("{options} -c 'helper echo ERROR + exit {status}'"));
        assert_eq!(report["errors"], 1);
        assert_eq!(report["work"], 0);
        assert_ne!(report["exit_code"], 0);
    }
}

#[test]
fn a_success_whose_line_was_missed_as_a_regex_gets_a_hint() {
    let command = "--fail-match 'failed (1)' echo 'failed (1)'";
    sh(&format!("sd {command}"))
        .success()
        .stderr(contains("hint: no line matched --fail-match"));
    sh(&format!("sd -n 1 -F {command}")).code(1);
}

#[test]
fn it_needs_a_command() {
    assert_refused("sd --fail-match x --log a b -- ran", "use --stop-match");
}
