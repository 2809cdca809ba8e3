//! `--logs`.

use super::Stack;
use crate::fixture::*;

fn lines_with_ready(expected: &str) -> impl Predicate<str> {
    predicate::function(move |logs: &str| {
        logs.lines()
            .filter(|line| line.contains("ready"))
            .eq(expected.lines())
    })
}

#[test]
fn each_line_stands_behind_its_aligned_name() {
    Stack::new()
        .sh("up db; up worker; sd -q --stop; sd --logs")
        .stdout(lines_with_ready(
            "db     | db ready\nworker | worker ready\n",
        ));
}

#[test]
fn only_those_that_are_named_are_shown() {
    Stack::new()
        .sh("up db; up worker; sd -q --stop db; sd --logs db")
        .stdout(lines_with_ready("db | db ready\n"));
}

#[test]
fn they_are_followed_until_all_have_ended() {
    let stack = Stack::new();
    stack.sh("up db");
    let mut logs = stack.start("sd --logs >&2");
    logs.await_stderr("db ready");
    stack.sh("up api");
    logs.await_stderr("api | api ready");
    stack.crash("db");
    logs.await_stderr("db  | db is in trouble");
    assert!(logs.is_running());
    stack.sh("sd --stop api");
    logs.finish().success();
}

#[test]
fn a_name_with_no_log_gives_1() {
    sh("sd --logs db")
        .code(1)
        .stderr(contains("there is no service named db"));
    sh("sd --logs")
        .code(1)
        .stderr(contains("there are no logs"));
}
