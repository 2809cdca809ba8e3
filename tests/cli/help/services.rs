//! The examples that start services. `Project::run` asserts that none is left behind.

use super::example;
use crate::fixture::*;
use crate::recipes::project::Project;

#[test]
fn a_server_lasts_as_long_as_the_tests() {
    for line in [example("-h", "--start"), example("services", "./server")] {
        let project = Project::new();
        project.run(line).success();
        assert_eq!(project.calls(), ["run-tests"]);
    }
}

#[test]
fn the_api_starts_once_the_database_has_said_so() {
    let project = Project::new();
    let database = "echo $$ >>pids; [ -e api.started ] || echo ready to accept; exec sleep 1000";
    project.program("db", database);
    project.run(example("services", "--says")).success();
    assert_eq!(project.calls(), ["run-tests"]);
    assert_eq!(project.fixture.lines("pids"), 2);
}

#[test]
fn a_detached_service_is_there_for_the_next_line() {
    let project = Project::new();
    let detach = example("services", "--detach");
    let test_and_stop = example("services", "--status");
    project
        .run(&format!("{detach}\n{test_and_stop}"))
        .success()
        .stdout(contains("running"));
    assert_eq!(project.calls(), ["run-tests"]);
}

#[test]
fn what_make_detaches_is_stopped_with_it() {
    if !available("make", "make --version") {
        return;
    }
    let project = Project::new();
    let makefile = "test: api\n\t@echo port $(PORT)\napi: always\n\t\
        @smartdelay --name api --start ./api --says listening --detach\nalways:\n";
    project.fixture.write("Makefile", makefile);
    project
        .run(example("services", "--supervise"))
        .success()
        .stdout(predicate::function(|printed: &str| {
            printed["port ".len()..].trim().parse::<u16>().is_ok()
        }));
    assert_eq!(project.fixture.lines("pids"), 1);
}
