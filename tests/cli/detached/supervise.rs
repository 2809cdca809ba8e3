//! `--supervise`.

use nix::sys::signal::Signal;

use super::Stack;
use crate::fixture::*;
use crate::terminal::Terminal;

/// Detaches two services that note their teardowns in `order`.
const TWO: &str = r#"for name in db api; do up $name --teardown "echo $name torn >>order"; done"#;
const IN_ORDER: &str = "api torn\napi stopped\ndb torn\ndb stopped\n";

#[test]
fn what_was_detached_is_stopped_newest_first_and_the_status_is_the_commands() {
    for status in [0, 7] {
        let stack = Stack::new();
        stack
            .sh(&format!("sd --supervise sh -c '{TWO}; exit {status}'"))
            .code(status);
        assert_eq!(stack.read("order"), IN_ORDER);
        assert!(!stack.any_alive("pids"));
    }
}

#[test]
fn the_folder_is_named_after_a_failure() {
    Stack::new()
        .sh("sd --supervise sh -c 'up db; false' 2>&1 | sed -n 's/.*the logs are in //p' >folder; head -n 1 $(cat folder)/db.log")
        .stdout("db ready\n");
}

#[test]
fn a_signal_stops_the_command_and_then_the_services_in_order() {
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        let stack = Stack::new();
        let mut run = stack.start(&format!(
            "exec sd --supervise sh -c '{TWO}; touch busy; exec sleep 999'"
        ));
        stack.await_file("busy");
        run.signal(signal);
        run.finish_by(signal).stderr(contains("crashed").not());
        assert_eq!(stack.read("order"), IN_ORDER);
    }
}

#[test]
fn ctrl_c_on_a_terminal_leaves_nothing_even_while_a_service_is_being_detached() {
    let stack = Stack::new();
    stack.write(
        "Makefile",
        "test: api\napi: db\n\tup api -f never\ndb:\n\tup db\n",
    );
    let mut terminal = Terminal::run(&stack, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send("sd --supervise make -j test\n");
    stack.await_file("api.pid");
    terminal.send("\x03");
    terminal.expect("interrupted by INT; make: ");
    assert!(stack.lines("pids") == 2 && !stack.any_alive("pids"));
}

#[test]
fn a_straggler_detaches_nothing_once_the_run_has_ended() {
    let stack = Stack::new();
    stack
        .sh("sd --supervise sh -c '(await ended; up db; echo $? >new; mv new status) &'; touch ended; await status")
        .stderr(contains("the --supervise that this runs under has ended"));
    assert!(stack.read("status") == "1\n" && !stack.exists("pids"));
}

#[test]
fn a_straggler_that_waits_for_its_name_ends_with_the_run() {
    let stack = Stack::new();
    stack.program(
        "steps",
        "up db --teardown 'touch tearing; await go'
         sd -q --stop db &
         await tearing
         (sd -t 0 --name db --start 'exec service db' --says ready --detach 2>log; echo $? >new; mv new status) &
         until grep -qs 'waiting for the last db' log; do sleep 0.01; done",
    );
    let mut run =
        stack.start("exec sd -q --supervise sh -c 'steps; touch waiting; exec sleep 999'");
    stack.await_file("waiting");
    run.signal(Signal::SIGKILL);
    run.finish_by(Signal::SIGKILL);
    stack.sh("touch go; await status");
    assert_eq!(stack.read("status"), "1\n");
    assert_eq!(stack.lines("pids"), 1);
}

#[test]
fn a_service_in_another_folder_is_still_its_own() {
    let stack = Stack::new();
    stack.sh("sd --supervise env SMARTDELAY_DIR=elsewhere up db");
    assert!(!stack.any_alive("pids"));
}

#[test]
fn a_crash_just_before_the_commands_end_fails_the_run() {
    Stack::new()
        .sh("sd --supervise sh -c 'up db; kill -KILL $(cat db.pid); gone'")
        .code(1)
        .stderr(contains("db crashed: killed by KILL"));
}

#[test]
fn with_warn_a_crash_is_named_and_the_command_runs_on() {
    let crash =
        "touch db.crash; until sd --status 2>&1 | grep -q crashed; do sleep 0.01; done; echo ran";
    for (of_run, of_service) in [("--on-crash warn", ""), ("", "--on-crash warn")] {
        Stack::new()
            .sh(&format!(
                "sd --supervise {of_run} sh -c 'up db {of_service}; {crash}'"
            ))
            .stdout("ran\n")
            .stderr(contains("db crashed: exit 3; sh: exit 0"));
    }
}

#[test]
fn a_holder_that_is_killed_counts_as_a_crash() {
    let stack = Stack::new();
    let kill = format!("kill -KILL {}", stack.holder_of("db"));
    stack
        .sh(&format!("sd --supervise sh -c 'up db; {kill}; sleep 999'"))
        .code(1)
        .stderr(contains(
            "db crashed: the smartdelay that held it was killed",
        ));
}

#[test]
fn a_holder_that_does_not_answer_fails_the_run_and_its_log_is_kept() {
    let stack = Stack::new();
    let holder = stack.holder_of("db");
    stack
        .sh(&format!(
            "sd --supervise sh -c 'up db; kill -STOP {holder}'"
        ))
        .code(125)
        .stderr(contains("db does not answer").and(contains("the logs are in")));
    stack.sh(&format!("kill -CONT {holder}; gone"));
}

#[test]
fn runs_in_parallel_or_nested_never_meet() {
    let stack = Stack::new();
    stack.sh(r#"up db; sd --supervise sh -c 'up db && sd --supervise up db && sd --status db' && sd --status db"#);
    assert_eq!(stack.lines("pids"), 3);
    assert_eq!(stack.read("order"), "db stopped\ndb stopped\n");
}

fn assert_a_signal_cuts_a_teardown_short(wrapper: &str) {
    let stack = Stack::new();
    let mut run = stack.start(&format!(
        "exec {wrapper} sd --supervise up db --teardown 'touch tearing; sleep 999'"
    ));
    stack.await_file("tearing");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM)
        .stderr(contains("db: --teardown failed"));
    assert!(!stack.any_alive("pids"));
}

#[test]
fn a_signal_cuts_a_teardown_short() {
    assert_a_signal_cuts_a_teardown_short("");
}

#[test]
fn a_signal_cuts_a_teardown_short_that_has_only_just_been_asked_for() {
    if available("strace", "strace -o /dev/null true") {
        assert_a_signal_cuts_a_teardown_short(
            "strace -D -o /dev/null -e inject=sendto:delay_exit=500ms",
        );
    }
}

#[test]
fn a_teardown_is_told_the_status_of_the_supervising_run() {
    for (end, status) in [("true", 0), ("exit 5", 5), ("kill -KILL $PPID", 137)] {
        let stack = Stack::new();
        stack.program(
            "job",
            &format!("up db --teardown 'echo $SMARTDELAY_STATUS >told'; {end}"),
        );
        stack
            .sh("sd --supervise job; status=$?; gone; exit $status")
            .code(status);
        assert_eq!(stack.read("told"), format!("{status}\n"));
    }
}

#[test]
fn the_same_line_in_another_folder_is_another_service() {
    Stack::new()
        .sh("mkdir a b; sd --supervise sh -c 'cd a; up db; cd ../b; up db'")
        .code(1)
        .stderr(contains("the current folder differs"));
}

#[test]
fn a_failure_with_no_logs_leaves_no_folder() {
    sh("sd --supervise false; ls .smartdelay")
        .stdout("")
        .stderr(contains("logs").not());
}
