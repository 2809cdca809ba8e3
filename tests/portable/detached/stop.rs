//! `--stop` and `--status`.

use super::Stack;
use crate::fixture::*;

#[test]
fn only_those_that_are_named_are_stopped() {
    let stack = Stack::new();
    stack.sh("up db; up api; sd --stop db && sd --status");
    assert!(!stack.any_alive("db.pid") && stack.any_alive("api.pid"));
}

#[test]
fn a_crash_gives_1_and_its_last_lines_and_the_rest_are_still_stopped() {
    let stack = Stack::new();
    stack.sh("up db; up api");
    stack.crash("api");
    stack
        .sh("sd -q --stop")
        .code(1)
        .stderr(contains("| api is in trouble\n").and(contains("api crashed: exit 3")));
    assert!(!stack.any_alive("pids"));
}

#[test]
fn nothing_to_stop_is_0_and_makes_no_folder() {
    let fixture = Fixture::new();
    fixture.sh("sd --stop").stdout("").stderr(contains(format!(
        "no service is running in {}",
        fixture.path(".smartdelay").display()
    )));
    assert!(!fixture.exists(".smartdelay"));
}

#[test]
fn an_unknown_name_is_only_a_warning() {
    sh("sd --stop db").stderr(contains("warning: there is no service named db"));
}

#[test]
fn the_log_outlasts_the_stop_and_has_the_teardowns_output() {
    let stack = Stack::new();
    stack.sh("up db --teardown 'helper echo bye'; sd --stop");
    assert!(
        stack
            .read(".smartdelay/db.log")
            .starts_with("db ready\nbye\n")
    );
}

#[test]
fn a_teardown_that_fails_is_a_warning_to_whoever_stops() {
    Stack::new()
        .sh("up db --teardown 'exit 4'; sd --stop")
        .stderr(contains("warning: db: --teardown failed: exit 4"));
}

#[test]
fn a_service_that_is_still_starting_can_be_stopped() {
    let stack = Stack::new();
    let mut run = stack.start("up db -t 0 -f never");
    stack.await_file("db.pid");
    stack.sh("sd --status").code(1).stdout(contains("starting"));
    stack.sh("sd --stop");
    run.finish()
        .code(1)
        .stderr(contains("it has been asked to stop"));
    assert!(!stack.any_alive("pids"));
}

#[test]
fn two_stops_at_once_tear_down_once() {
    let stack = Stack::new();
    stack.sh("up db --teardown 'helper sleep 0.2 + append torn'");
    for mut run in [(); 2].map(|()| stack.start("sd --stop")) {
        run.finish().success();
    }
    assert_eq!(stack.lines("torn"), 1);
}

#[test]
fn the_status_is_0_only_if_all_that_are_asked_about_are_running() {
    let stack = Stack::new();
    stack.sh("sd --status").code(1);
    stack.sh("up db; up api");
    stack.crash("api");
    for (names, status) in [("", 1), ("db", 0), ("api", 1), ("db typo", 1)] {
        stack.sh(&format!("sd --status {names}")).code(status);
    }
}

#[test]
fn all_are_torn_down_newest_first_and_are_gone_on_return() {
    let stack = Stack::new();
    for name in ["db", "worker", "api"] {
        stack.sh(&format!(
            "up {name} --teardown 'helper append order {name}'"
        ));
    }
    stack.sh("sd --stop");
    assert_eq!(stack.read("order"), "api\nworker\ndb\n");
    assert!(!stack.any_alive("pids"));
}
