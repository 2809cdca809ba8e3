//! The examples for CI jobs and Makefiles.

use nix::sys::signal::Signal;

use super::page::{SERVICES, example_after, recipe};
use super::project::Project;
use crate::fixture::*;

const COMPOSE: &str = "docker compose for the length of the tests";
const UP_TESTS_DOWN: [&str; 3] = ["compose up -d", "run-tests", "compose down"];

/// Like the real one, this `docker` returns at once, and its server is no descendant of it.
fn with_docker() -> Project {
    let project = Project::new();
    project.program("docker", "echo $* >>calls; touch server.started");
    project
}

#[test]
fn a_server_is_started_for_the_tests() {
    let project = Project::new();
    project
        .run(&example_after(SERVICES, "# Starting and stopping").script)
        .success();
    assert_eq!(project.calls(), ["run-tests"]);
}

#[test]
fn the_command_is_given_the_port_that_the_server_names() {
    Project::new()
        .run(&example_after(SERVICES, "## Wait for a line of its output").script)
        .success()
        .stdout("testing port 8080\n");
}

#[test]
fn compose_goes_down_after_the_tests() {
    let project = with_docker();
    project.run(&recipe(COMPOSE).script).success();
    assert_eq!(project.calls(), UP_TESTS_DOWN);
}

#[test]
fn compose_goes_down_after_failed_tests_and_their_status_is_kept() {
    let project = with_docker();
    project.program("run-tests", "echo run-tests >>calls; exit 3");
    project.run(&recipe(COMPOSE).script).code(3);
    assert_eq!(project.calls(), UP_TESTS_DOWN);
}

#[test]
fn compose_goes_down_after_an_interrupt() {
    let project = with_docker();
    project.program(
        "run-tests",
        "echo run-tests >>calls; echo testing >&2; exec sleep 1000",
    );
    let script = project.localise(&recipe(COMPOSE).script);
    let mut run = project.fixture.start(&format!("exec {script}"));
    run.await_stderr("testing");
    run.signal(Signal::SIGINT);
    run.finish_by(Signal::SIGINT);
    assert_eq!(project.calls(), UP_TESTS_DOWN);
}

#[test]
fn compose_goes_down_after_failing_to_come_up() {
    let project = Project::new();
    project.program("docker", "echo $* >>calls; [ $2 != up ]");
    project.run(&recipe(COMPOSE).script).code(1);
    assert_eq!(project.calls(), ["compose up -d", "compose down"]);
}

#[test]
fn the_summary_of_a_job_has_a_row_for_its_step() {
    let project = Project::new();
    project.program("git", "true");
    let step = recipe("Show where a job's time went").script;
    project
        .run(&format!("GITHUB_STEP_SUMMARY=summary.md\n{step}"))
        .success();
    assert!(project.fixture.read("summary.md").contains("| fetch |"));
}

#[test]
fn make_waits_and_then_tests() {
    if !available("make", "make --version") {
        return;
    }
    let project = Project::new();
    project
        .run(&recipe("A wait as a prerequisite").script)
        .success();
    assert_eq!(project.calls(), ["run-tests"]);
}

/// Runs the three steps, each in a shell of its own, and gives how the last one ended.
fn in_three_steps(project: &Project) -> Assert {
    let job = project.localise(&recipe("Start, test and stop in three steps").script);
    let [start, test, stop] = job.lines().collect::<Vec<_>>()[..] else {
        panic!("not three steps: {job}");
    };
    project.fixture.sh(start).success();
    project.fixture.sh(test).success();
    let stopped = project.fixture.sh(stop);
    assert!(!project.fixture.any_alive("pids"));
    stopped
}

#[test]
fn a_server_lasts_from_the_first_step_to_the_third() {
    let project = Project::new();
    project.program("run-tests", "kill -0 $(cat pids)");
    in_three_steps(&project).success();
}

#[test]
fn the_third_step_fails_if_the_server_has_crashed() {
    let project = Project::new();
    let crash = "kill -KILL $(cat pids); while sd --status; do sleep 0.01; done";
    project.program("run-tests", crash);
    in_three_steps(&project)
        .code(1)
        .stderr(contains("api crashed"));
}

#[test]
fn a_makefile_retries_each_line_of_a_rule() {
    if !available("make", "make --version") {
        return;
    }
    let project = Project::new();
    project
        .fixture
        .program("curl", "[ $SMARTDELAY_ATTEMPT = 3 ] && echo up");
    project
        .run(&recipe("Retry each line of a rule").script)
        .success();
    assert_eq!(project.fixture.read("health.txt"), "up\n");
}
