//! `run`, its limits and `triage`.

use super::*;

#[test]
fn a_script_is_retried_until_it_passes() {
    let job = Job::new();
    job.step(&[
        ("run", "echo try\ntest $SMARTDELAY_ATTEMPT = 3"),
        ("name", "flaky"),
    ])
    .success()
    .stdout("try\ntry\ntry\n");
    assert_eq!(job.outputs(), "outcome=success attempts=3 exit-code=0");
    assert_eq!(job.rows(), ["flaky, 1, 0, 1"]);
}

#[test]
fn a_failed_step_keeps_its_status_and_gets_its_table() {
    let job = Job::new();
    job.step(&[("run", "exit 7"), ("attempts", "2")]).code(7);
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=2 exit-code=7");
    assert_eq!(job.rows(), ["exit, 1, 1, 0"]);
}

#[test]
fn the_script_is_bash_and_ends_at_a_failure_within_a_pipeline() {
    let run = "[[ -n $BASH_VERSION ]]\n(exit 3) | cat\necho reached";
    Job::new()
        .step(&[("run", run), ("attempts", "1")])
        .code(3)
        .stdout("");
}

#[test]
fn the_script_has_the_jobs_variables_and_none_of_the_inputs() {
    let job = Job::with_setup("export name=n status=s word=w root=r");
    let run = "echo $name $status $word $root ${!SMARTDELAY_INPUT_@}";
    job.step(&[("run", run), ("options", "-q")])
        .success()
        .stdout("n s w r\n");
}

#[test]
fn the_script_does_not_start_with_int_ignored() {
    let run = "sh -c 'kill -INT $$' || echo $?";
    Job::new().step(&[("run", run)]).success().stdout("130\n");
}

#[test]
fn the_timeout_stops_the_script() {
    let job = Job::new();
    job.step(&[("run", "sleep 1000"), ("timeout", "200ms")])
        .code(124);
    assert_eq!(job.outputs(), "outcome=timeout attempts=1 exit-code=124");
}

#[test]
fn an_attempt_that_times_out_is_followed_by_another() {
    let job = Job::new();
    job.step(&[
        ("run", "sleep 1000"),
        ("attempt-timeout", "50ms"),
        ("attempts", "2"),
    ])
    .code(124);
    assert!(job.outputs().contains("attempts=2"));
}

#[test]
fn options_apply_to_the_script() {
    let job = Job::new();
    job.step(&[
        ("run", "echo access denied; false"),
        ("options", "--stop-match 'access denied'"),
    ])
    .code(1);
    assert_eq!(job.outputs(), "outcome=stopped attempts=1 exit-code=1");
}

#[test]
fn a_script_that_signals_its_process_group_does_not_end_the_step() {
    let job = Job::new();
    job.step(&[("run", "kill 0; sleep 1000")]).code(143);
    assert_eq!(
        job.outputs(),
        "outcome=interrupted attempts=1 exit-code=143"
    );
}

const NOT_FOUND: &str = "echo 'curl: (22) The requested URL returned error: 404' >&2; exit 22";
const UNAVAILABLE_AT_FIRST: &str = "test $SMARTDELAY_ATTEMPT = 12 && exit
    echo 'curl: (22) The requested URL returned error: 503' >&2; exit 22";

#[test]
fn triage_stops_at_a_failure_that_no_retry_can_mend() {
    let job = Job::new();
    job.step(&[("run", NOT_FOUND), ("triage", "true")]).code(22);
    assert_eq!(job.outputs(), "outcome=stopped attempts=1 exit-code=22");
}

#[test]
fn triage_outlasts_an_outage_even_after_a_wait() {
    let job = Job::new();
    job.step(&[
        ("run", UNAVAILABLE_AT_FIRST),
        ("triage", "true"),
        ("wait-options", "--file ."),
    ])
    .success();
    assert_eq!(job.outputs(), "outcome=success attempts=12 exit-code=0");
}

#[test]
fn the_jobs_variable_turns_triage_on_unless_the_input_is_false() {
    let job = Job::with_setup("export SMARTDELAY_TRIAGE=1");
    for (triage, attempts) in [("", "attempts=1"), ("false", "attempts=2")] {
        job.step(&[("run", NOT_FOUND), ("triage", triage), ("attempts", "2")])
            .code(22);
        assert!(job.outputs().contains(attempts), "{}", job.outputs());
    }
}
