//! `--stop` and `--status`.

use nix::sys::signal::Signal;

use super::Stack;
use crate::fixture::*;

#[test]
fn all_are_stopped_newest_first_each_after_its_teardown() {
    let stack = Stack::new();
    stack.sh(r#"for name in db worker api; do up $name --teardown "echo $name torn >>order"; done; sd --stop"#);
    let order = "api torn\napi stopped\nworker torn\nworker stopped\ndb torn\ndb stopped\n";
    assert_eq!(stack.read("order"), order);
    assert!(!stack.any_alive("pids"));
}

#[test]
fn only_those_that_are_named_are_stopped() {
    let stack = Stack::new();
    stack.sh("up db; up api; sd --stop db && sd --status");
    assert!(!stack.any_alive("db.pid") && stack.any_alive("api.pid"));
}

#[test]
fn one_that_ignores_term_gets_kill() {
    let stack = Stack::new();
    let service = "trap \"\" TERM; echo $$ >pids; echo ready; exec sleep 999";
    stack.sh(&format!(
        "sd -k 100ms --name deaf --start '{service}' --says ready --detach && sd --stop"
    ));
    assert!(!stack.any_alive("pids"));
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
    sh("sd --stop && ls -A")
        .stdout("")
        .stderr(contains("no service is running in .smartdelay"));
}

#[test]
fn an_unknown_name_is_only_a_warning() {
    sh("sd --stop db").stderr(contains("warning: there is no service named db"));
}

#[test]
fn the_log_outlasts_the_stop_and_has_the_teardowns_output() {
    let stack = Stack::new();
    stack.sh("up db --teardown 'echo bye'; sd --stop");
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
    stack.sh("up db --teardown 'sleep 0.2; echo >>torn'; seq 2 | xargs -P 2 -I @ sd --stop");
    assert_eq!(stack.lines("torn"), 1);
}

#[test]
fn term_to_the_holder_stops_its_service_in_good_order() {
    let stack = Stack::new();
    stack.sh(&format!(
        "up db --teardown 'echo torn >>order'; kill {}; gone",
        stack.holder_of("db")
    ));
    assert_eq!(stack.read("order"), "torn\ndb stopped\n");
}

#[test]
fn the_table_has_a_row_for_each_oldest_first() {
    let stack = Stack::new();
    let run = stack.sh("up db; up api; sd --status");
    let table = String::from_utf8_lossy(&run.get_output().stdout).into_owned();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(rows[0].join(" "), "NAME STATE PROCESS READY IN UP FOR LOG");
    for (row, name) in rows[1..=2].iter().zip(["db", "api"]) {
        let pid = stack.read(&format!("{name}.pid"));
        assert_eq!(row[..3], [name, "running", pid.trim()]);
        assert!(row[3].ends_with('s') && row[4].ends_with('s'), "{table}");
        assert_eq!(row[5], format!(".smartdelay/{name}.log"));
    }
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
fn a_teardown_that_hangs_is_told_of_and_a_signal_cuts_it_short() {
    let stack = Stack::new();
    stack.sh("up db --teardown 'sleep 999'");
    let mut run = stack.start("exec sd --stop 2>err");
    stack.sh("until grep -qs 'still waiting for db' err; do sleep 0.05; done");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
    stack.sh("gone");
    assert_eq!(stack.read("order"), "db stopped\n");
}
