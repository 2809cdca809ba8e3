//! The command lines that replace those of other tools.

use super::page::{recipe, translations};
use super::project::Project;
use crate::fixture::*;
use crate::server::Port;

const WAIT_HOSTS: &str = "From WAIT_HOSTS";

/// Each row must succeed, and run its command exactly once if it has one.
fn assert_table_works(heading: &str) {
    // Those for a database are run against a real one, in `database`.
    let rows = translations(heading).into_iter();
    for command in rows.filter(|command| !command.contains("DATABASE_URL")) {
        let project = Project::new();
        project.fixture.write("x", "");
        project.program("npm", "case $1 in start) exec server;; test) cmd;; esac");
        let closed = Port::closed();
        let script = command.replace("9000", "$CLOSED");
        let script = project.localise(&script);
        project
            .fixture
            .sh(&format!("CLOSED={}; {script}", closed.number))
            .success();
        let has_command = command.ends_with(" cmd") || command.ends_with(" npm test");
        assert_eq!(project.calls().len(), usize::from(has_command), "{command}");
    }
}

#[test]
fn from_timeout() {
    assert_table_works("From timeout");
}

#[test]
fn from_shell_loops() {
    assert_table_works("From shell loops");
}

#[test]
fn from_wait_for_it_and_wait_on() {
    assert_table_works("From wait-for-it and wait-on");
}

#[test]
fn from_wait4x() {
    assert_table_works("From wait4x");
}

#[test]
fn from_start_server_and_test() {
    assert_table_works("From start-server-and-test");
}

#[test]
fn every_host_of_wait_hosts_is_waited_for() {
    let project = Project::new();
    let (first, second) = (Port::closed(), Port::closed());
    let late = format!("localhost:{}", second.number);
    let hosts = format!("localhost:{}, {late}", first.number);
    let _first = first.open();
    let script = recipe(WAIT_HOSTS).script;
    let mut run = project
        .fixture
        .start(&format!("WAIT_HOSTS='{hosts}'\n{script}"));
    run.await_stderr(&format!("{late}: connection refused"));
    assert!(project.calls().is_empty());
    let _second = second.open();
    run.finish().success();
    assert_eq!(project.calls(), ["migrate"]);
}

#[test]
fn without_wait_hosts_a_failing_command_runs_just_once() {
    let project = Project::new();
    project.program("migrate", "echo migrate >>calls; exit 3");
    project
        .run(&recipe(WAIT_HOSTS).script)
        .code(3)
        .stderr(contains("nothing to wait for"));
    assert_eq!(project.calls(), ["migrate"]);
}
