//! `--detach`.

use nix::sys::signal::Signal;

use super::Stack;
use crate::fixture::*;
use crate::terminal::Terminal;

#[test]
fn it_holds_none_of_the_callers_pipes() {
    let stack = Stack::new();
    stack.sh("set -o pipefail; yes | up db 2>&1 3>&1 9>&1 | cat; [ ${PIPESTATUS[*]:1:1} = 0 ]");
    assert!(stack.any_alive("pids"));
}

#[test]
fn a_pipe_that_has_taken_the_report_is_not_held() {
    let stack = Stack::new();
    stack.sh("up db --report /dev/stdout | cat >report");
    assert_eq!(stack.json("report")["outcome"], "success");
    assert!(stack.any_alive("pids"));
}

#[test]
fn a_run_that_has_yet_to_listen_on_its_socket_keeps_its_name() {
    if available("strace", "strace -o /dev/null true") {
        let stack = Stack::new();
        stack
            .sh(
                "strace -o /dev/null -e inject=listen:delay_enter=500ms up db &
                 await .smartdelay/db.holder; up db && wait $!",
            )
            .success();
        assert_eq!(stack.lines("pids"), 1);
    }
}

#[test]
fn it_survives_the_end_of_its_shell_and_its_terminal() {
    let stack = Stack::new();
    let mut terminal = Terminal::run(&stack, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send("echo $$ >shell; up db; echo status $?\n");
    terminal.expect("status 0");
    stack.sh("kill -HUP -- -$(cat shell)");
    drop(terminal);
    stack.sh("sd --status db").stdout(contains("running"));
}

#[test]
fn a_warning_on_a_terminal_does_not_silence_the_holder() {
    let stack = Stack::new();
    let mut terminal = Terminal::run(&stack, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send("echo no >history; sd --name db --start 'service db' --says ready --learn history --detach\n");
    terminal.expect("leaving it as it is");
    terminal.expect("detached, with its log");
}

#[test]
fn a_signal_during_the_wait_stops_the_service_before_we_die_of_it() {
    let stack = Stack::new();
    let mut run = stack.start("exec up db -f never");
    stack.await_file("db.pid");
    run.signal(Signal::SIGINT);
    run.finish_by(Signal::SIGINT);
    assert!(!stack.any_alive("pids"));
}

#[test]
fn nothing_is_left_running_if_the_report_cannot_be_written() {
    let stack = Stack::new();
    stack.sh("up db --report /dev/full").code(125);
    assert!(!stack.any_alive("pids"));
}

#[test]
fn no_process_that_stays_shows_our_arguments() {
    let stack = Stack::new();
    stack
        .sh(&format!(
            "up db --on-retry ': SECRET'; ps -o args= -p {}",
            stack.holder_of("db")
        ))
        .stdout(predicate::str::starts_with("smartdelay: holder db").and(contains("SECRET").not()));
}
