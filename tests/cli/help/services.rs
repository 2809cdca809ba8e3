//! The examples that start services. `Project::run` asserts that none is left behind.

use super::{example, screens};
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
    let detach = example("services", "3000 --detach");
    let look_and_stop = example("services", "--status");
    project
        .run(&format!("{detach}\n{look_and_stop}"))
        .success()
        .stdout(contains("running"))
        .stderr(contains("api stopped"));
}

#[test]
fn what_make_detaches_is_stopped_with_it() {
    if !available("make", "make --version") || !available("python3", "python3 --version") {
        return;
    }
    let (_, screen) = screens().find(|(name, _)| *name == "services").unwrap();
    let (_, rest) = screen.split_once("like this one with: ").unwrap();
    let (paragraph, _) = rest.split_once("\n\n").unwrap();
    let (line, makefile) = paragraph.split_once('\n').unwrap();
    assert!(makefile.contains(example("services", "--free-port")));
    assert!(makefile.contains(example("services", "up:")));

    let project = Project::new();
    let api = "echo $$ >>pids; exec python3 -m http.server --bind 127.0.0.1 $PORT";
    project.program("api", api);
    project.fixture.write("Makefile", makefile);
    project.run(line).success();
    assert_eq!(project.calls(), ["run-tests"]);
    assert_eq!(project.fixture.lines("pids"), 1);
}
