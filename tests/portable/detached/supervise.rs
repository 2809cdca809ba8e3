//! `--supervise`.

use super::Stack;
use crate::fixture::*;

#[test]
fn the_command_runs_once_with_stdin_and_stdout() {
    Fixture::new()
        .pipe_into("sd --supervise helper cat + exit 1", "input\n")
        .code(1)
        .stdout("input\n");
}

#[test]
fn the_closing_lines_say_how_long_each_took_to_be_ready() {
    let times = predicate::function(|stderr: &str| {
        let line = stderr
            .lines()
            .find_map(|line| line.strip_prefix("smartdelay: ready: db in "));
        line.is_some_and(|rest| rest.contains("s, api in ") && rest.ends_with('s'))
    });
    Stack::new()
        .sh("sd --supervise helper up db + up api")
        .stderr(times);
}

#[test]
fn the_folder_is_removed_after_a_success() {
    let stack = Stack::new();
    stack.sh("sd --supervise up db");
    let mut names = stack
        .path(".smartdelay")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| name.to_string_lossy().starts_with('.')));
}

#[test]
fn after_kill_the_services_are_torn_down_and_stopped_even_one_that_is_being_detached() {
    let stack = Stack::new();
    let mut run = stack.start(
        "sd --supervise up db --teardown 'touch torn' + spawn up api -t 0 -f never + sleep 999",
    );
    stack.await_file("api.pid");
    run.kill();
    stack.await_file("torn");
    stack.await_end();
}

#[test]
fn a_crash_stops_the_command_and_the_last_screen_tells_of_it() {
    let stack = Stack::new();
    stack
        .sh("sd -q --supervise helper up db + up worker + touch worker.crash + sleep 999")
        .code(1)
        .stderr(predicate::str::starts_with(
            "smartdelay: the last lines of worker:\n\
             smartdelay:   | worker ready\n\
             smartdelay:   | worker is in trouble\n\
             smartdelay: worker crashed: exit 3; helper: cut short after ",
        ));
    assert!(!stack.any_alive("pids"));
}

#[test]
fn a_service_that_the_command_stops_has_not_crashed() {
    Stack::new().sh("sd --supervise helper up db + sd --stop + up db");
}

#[test]
fn a_timeout_limits_the_command() {
    sh("sd -t 100ms --supervise sleep 999").code(124);
}

#[test]
fn the_report_names_what_was_detached_and_what_crashed() {
    let report = Stack::new().report("--supervise helper up db + touch db.crash + sleep 999");
    assert_eq!(report["outcome"], "stopped");
    assert_eq!(report["detached"][0]["name"], "db");
    assert_eq!(
        report["crashes"],
        json!([{"service": "db", "cause": "exit 3"}])
    );
}

#[test]
fn a_log_is_named_from_the_current_folder() {
    Stack::new()
        .sh("sd --supervise helper up db + sd --status")
        .stdout(contains(native("  .smartdelay/run-")));
}

#[test]
fn a_service_that_was_never_ready_is_listed_apart() {
    Stack::new()
        .sh("sd --supervise helper up db + up api -n 1 -f never")
        .code(1)
        .stderr(contains("ready: db in").and(contains("never ready: api\n")));
}

#[test]
fn what_was_detached_is_torn_down_newest_first_and_the_status_is_the_commands() {
    for status in [0, 7] {
        let stack = Stack::new();
        let [db, api] = ["db", "api"].map(|name| {
            format!("up {name} --teardown 'helper append order {name} @SMARTDELAY_STATUS'")
        });
        stack
            .sh(&format!("sd --supervise {db} + {api} + exit {status}"))
            .code(status);
        assert_eq!(stack.read("order"), format!("api {status}\ndb {status}\n"));
        assert!(!stack.any_alive("pids"));
    }
}
