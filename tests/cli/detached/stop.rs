//! `--stop` and `--status`.

use nix::sys::signal::Signal;

use super::Stack;

#[test]
fn all_are_stopped_newest_first_each_after_its_teardown() {
    let stack = Stack::new();
    stack.sh(r#"for name in db worker api; do up $name --teardown "echo $name torn >>order"; done; sd --stop"#);
    let order = "api torn\napi stopped\nworker torn\nworker stopped\ndb torn\ndb stopped\n";
    assert_eq!(stack.read("order"), order);
    assert!(!stack.any_alive("pids"));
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
