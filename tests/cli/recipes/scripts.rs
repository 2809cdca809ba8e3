//! The examples for shell scripts.

use super::page::{CHECKS, README, RUNNING, example_after, recipe};
use super::project::Project;
use crate::fixture::*;

const UNAVAILABLE: &str = "echo 'curl: (22) The requested URL returned error: 503' >&2; exit 22";
const POLL: &str = "Poll a job until it succeeds or fails";
const REPEAT: &str = "Repeat a test until it fails";

/// A project in which `name` runs `first` in the attempts before `attempt`, and `then` from there on.
fn changing_at(attempt: u32, name: &str, first: &str, then: &str) -> Project {
    let project = Project::new();
    let script = format!("if [ $SMARTDELAY_ATTEMPT -lt {attempt} ]; then {first}; else {then}; fi");
    project.program(name, &script);
    project
}

#[test]
fn the_readme_retries_a_download() {
    changing_at(2, "curl", UNAVAILABLE, "echo 4.2")
        .run_as_shown(&example_after(README, "**Retry**"))
        .success();
}

#[test]
fn a_missing_page_is_not_retried() {
    let project = Project::new();
    let refusal = "echo 'curl: (22) The requested URL returned error: 404' >&2; exit 22";
    project.program("curl", refusal);
    project
        .run_as_shown(&example_after(RUNNING, "## Retry only what may come right"))
        .code(22);
}

#[test]
fn an_attempt_that_runs_as_a_service_leaves_nothing_behind() {
    let project = Project::new();
    let leaky = "sleep 1000 & echo $! >>pids; [ $(wc -l <pids) = 2 ]";
    project.program("run-tests", leaky);
    project
        .run(&example_after(RUNNING, "To stop such leftovers").script)
        .success();
    assert_eq!(project.fixture.lines("pids"), 2);
}

#[test]
fn a_file_is_read_once_it_has_been_written() {
    let project = Project::new();
    let example = example_after(CHECKS, "## A file that is still being written");
    project
        .run(&format!("seq 4 >data.csv &\n{}", example.script))
        .success()
        .stdout("4 data.csv\n");
}

#[test]
fn captured_output_holds_nothing_of_a_failed_attempt() {
    let refusal = "echo 503 Service Unavailable; exit 1";
    changing_at(2, "fetch-version", refusal, "echo 4.2")
        .run_as_shown(&example_after(RUNNING, "## Input and output"))
        .success();
}

#[test]
fn polling_ends_when_the_job_succeeds() {
    let project = Project::new();
    project.program(
        "job-status",
        "set -- queued running succeeded; shift $((SMARTDELAY_ATTEMPT - 1)); echo $1",
    );
    project.run_as_shown(&recipe(POLL)).success();
}

#[test]
fn polling_ends_when_the_job_fails() {
    changing_at(2, "job-status", "echo running", "echo failed")
        .run(&recipe(POLL).script)
        .code(1)
        .stdout("running\nfailed\n");
}

#[test]
fn polling_outlasts_a_failure_of_the_status_command() {
    let failure = "echo request failed >&2; exit 1";
    changing_at(2, "job-status", failure, "echo succeeded")
        .run(&recipe(POLL).script)
        .success();
}

#[test]
fn repeating_shows_only_the_run_that_failed() {
    let failure = "echo 'assertion failed: left == right'; exit 101";
    changing_at(3, "flaky-test", "echo ok", failure)
        .run_as_shown(&recipe(REPEAT))
        .success();
}

#[test]
fn repeating_catches_a_crash() {
    changing_at(2, "flaky-test", "echo ok", "kill -SEGV $$")
        .run(&recipe(REPEAT).script)
        .success()
        .stderr(contains("after 2 attempts"));
}

#[test]
fn repeating_gives_up_on_a_test_that_always_passes() {
    let project = Project::new();
    project.program("flaky-test", "echo ok >>calls");
    project.run(&recipe(REPEAT).script).code(1);
    assert_eq!(project.calls().len(), 100);
}

#[test]
fn the_second_try_of_an_upload_gets_the_whole_archive() {
    let project = changing_at(2, "curl", "head -c 9 >/dev/null; exit 7", "tar -t");
    project.fixture.sh("mkdir site; touch site/page").success();
    project
        .run(&example_after(RUNNING, "sends the whole archive:").script)
        .success()
        .stdout("site/\nsite/page\n");
}

#[test]
fn a_pipeline_is_retried_if_its_first_command_fails() {
    let project = changing_at(2, "curl", UNAVAILABLE, "echo 4.2");
    project
        .run_as_shown(&example_after(
            RUNNING,
            "## Pipelines, scripts and pipefail",
        ))
        .success();
    assert_eq!(project.fixture.read("version.txt"), "4.2\n");
}
