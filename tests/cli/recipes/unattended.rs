//! The examples for a container's health, cron and systemd, and those of `--fail-if`.

use std::io::Write;
use std::os::unix::net::UnixListener;

use nix::sys::signal::Signal;

use super::page::{CHECKS, RECIPES, TARGETS, block_after, example_after, recipe, setting};
use super::project::Project;
use crate::fixture::*;
use crate::server::Port;
use crate::web::{read_head, reply, web};

const CONTAINER: &str = "Wait until a container is healthy";
const CRON: &str = "A nightly job that waits for its input";
const UNIT: &str = "A unit that is started only once it answers";

fn container(is_running: bool, health: &str) -> String {
    reply(
        "200",
        &json!({"State": {"Running": is_running, "Health": {"Status": health}}}).to_string(),
    )
}

/// Runs the recipe against a stand-in for Docker, whose container is starting and then is as `last`.
fn await_container(project: &Project, last: String) -> Assert {
    let socket = project.fixture.path("docker.sock");
    let docker = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for reply in [container(true, "starting"), last] {
            let (mut stream, _) = docker.accept().unwrap();
            assert!(read_head(&mut stream).starts_with("get /containers/db/json "));
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    let script = recipe(CONTAINER).script;
    let (before, after) = script.split_once("/var/run/docker.sock").unwrap();
    project
        .fixture
        .sh(&format!("{before}{}{after}", socket.display()))
}

#[test]
fn a_healthy_container_lets_the_command_run() {
    let project = Project::new();
    await_container(&project, container(true, "healthy")).success();
    assert_eq!(project.calls(), ["migrate"]);
}

#[test]
fn a_container_that_dies_or_is_removed_ends_the_wait() {
    for (last, cause) in [
        (container(false, "unhealthy"), "State.Running is false"),
        (container(false, "healthy"), "State.Running is false"),
        (reply("404", "{}"), "status 404"),
    ] {
        let project = Project::new();
        await_container(&project, last)
            .code(1)
            .stderr(contains(cause));
        assert!(project.calls().is_empty());
    }
}

fn run_nightly_job(input: &str) -> (Project, Assert) {
    let project = Project::new();
    project.program("load", "echo $SMARTDELAY_FILE | tee calls");
    let ended = project.run(&format!(
        "mkdir in; touch in/{input}\n{}",
        recipe(CRON).script
    ));
    (project, ended)
}

#[test]
fn cron_has_nothing_to_mail_after_a_success() {
    let (project, ended) = run_nightly_job("sales.csv");
    ended.stdout("").stderr("");
    assert_eq!(project.calls(), ["in/sales.csv"]);
}

#[test]
fn cron_mails_the_cause_of_a_failure() {
    let (project, ended) = run_nightly_job("FAILED");
    ended.stdout(contains("--fail-if file in/FAILED"));
    assert!(project.calls().is_empty());
}

#[test]
fn a_unit_is_started_once_its_server_answers() {
    Project::new().run(&recipe(UNIT).script).success();
}

#[test]
fn a_unit_fails_when_its_server_dies() {
    let (project, port) = (Project::new(), Port::closed());
    project.program("server", "exit 1");
    let script = recipe(UNIT).script.replace("8080", "$PORT");
    let script = format!(
        "set -e; PORT={}\n{}",
        port.number,
        project.localise(&script)
    );
    project
        .fixture
        .sh(&script)
        .code(1)
        .stderr(contains("--fail-if exited"));
}

#[test]
fn a_worker_finishes_its_job_when_its_unit_is_stopped() {
    let project = Project::new();
    project.program("send-one", "touch began; await may-end; echo sent >>calls");
    let (_, unit) = block_after(RECIPES, "A worker under systemd");
    let mut worker = project
        .fixture
        .start(&format!("exec {}", setting(unit, "ExecStart")));
    project.fixture.await_file("began");
    worker.signal(Signal::SIGTERM);
    worker.await_stderr("draining");
    project.fixture.write("may-end", "");
    worker.finish().success();
    assert_eq!(project.calls(), ["sent"]);
}

#[test]
fn a_marker_of_failure_ends_the_wait() {
    let script = example_after(CHECKS, "## Give up on a sign of failure").script;
    sh(&format!("mkdir out; touch out/_FAILED; {script}"))
        .code(1)
        .stderr(contains("--fail-if file out/_FAILED: exists"));
}

#[test]
fn a_job_behind_a_url_is_polled_until_it_fails() {
    let script = example_after(TARGETS, "A job can also fail.").script;
    let replies =
        ["running", "failed"].map(|status| reply("200", &json!({"status": status}).to_string()));
    sh(&format!(
        "JOB_URL=http://localhost:{}/jobs/1; {script}",
        web(&replies).port
    ))
    .code(1)
    .stderr(contains("status is failed"));
}
