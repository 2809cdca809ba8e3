//! `--logs`, and what gets into a log.

use nix::sys::signal::Signal;

use super::Stack;
use crate::fixture::*;
use crate::terminal::Terminal;

#[test]
fn a_signal_ends_the_following_and_no_service() {
    let stack = Stack::new();
    stack.sh("up db");
    let mut logs = stack.start("exec sd --logs >&2");
    logs.await_stderr("db ready");
    logs.signal(Signal::SIGINT);
    logs.finish_by(Signal::SIGINT);
    stack.sh("sd --status db");
}

#[test]
fn a_log_that_grows_before_its_holder_has_answered_is_still_followed() {
    let stack = Stack::new();
    let holder = stack.holder_of("db");
    stack.sh(&format!("up db && kill -STOP {holder}"));
    let mut logs = stack.start("exec sd --logs >&2");
    let descriptors = format!("ls -l /proc/{}/fd", logs.pid());
    stack.sh(&format!(
        "until {descriptors} | grep -q db.log && {descriptors} | grep -q socket; do sleep 0.01; done
         echo early >>.smartdelay/db.log; kill -CONT {holder}"
    ));
    logs.await_stderr("db | early");
    stack.append(".smartdelay/db.log", "late\n");
    logs.await_stderr("db | late");
    stack.sh("sd --stop");
    logs.finish().success();
}

#[test]
fn the_end_of_a_log_is_printed_though_its_service_has_been_started_again() {
    let stack = Stack::new();
    stack.sh("up db --teardown 'echo farewell'");
    let mut logs = stack.start("exec sd --logs >&2");
    logs.await_stderr("db ready");
    logs.signal(Signal::SIGSTOP);
    stack.sh("sd --stop && up db");
    logs.signal(Signal::SIGCONT);
    logs.await_stderr("db | farewell\n");
    stack.sh("sd --stop");
    logs.finish().success();
}

#[test]
fn two_floods_arrive_in_whole_lines() {
    let flood = |name| {
        let script = format!("await go; yes {name}{name}{name} | head -n 100000; exit 1");
        format!("sd -q --name {name} --start '{script}' -f . --detach")
    };
    Stack::new()
        .sh(&format!(
            "{}; {}; touch go; sd --logs | grep -v smartdelay | sort | uniq -c | tr -s ' '",
            flood("a"),
            flood("b")
        ))
        .stdout(" 100000 a | aaa\n 100000 b | bbb\n");
}

#[test]
fn names_are_in_colour_on_a_terminal() {
    let stack = Stack::new();
    stack.sh("up db; sd --stop");
    let mut terminal = Terminal::run(&stack, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send("sd --logs\n");
    terminal.expect("\x1b[36mdb |\x1b[0m db ready");
}

#[test]
fn a_full_disk_stops_no_service_and_the_gap_is_told() {
    if !available("a mount namespace", "unshare -m mount -t tmpfs tmpfs .") {
        return;
    }
    let stack = Stack::new();
    stack.program(
        "talker",
        "await full; seq 100000; touch said; await room; echo back; exec sleep 999",
    );
    stack.program(
        "scene",
        "set -e; mkdir .smartdelay; mount -t tmpfs -o size=1m tmpfs .smartdelay; trap 'sd --stop' EXIT
         sd -q --name db --start talker -f . --detach
         cat /dev/zero >.smartdelay/filler 2>/dev/null || touch full
         await said; until sd --status 2>&1 | grep -q gap; do sleep 0.01; done
         rm .smartdelay/filler; touch room; sd -q --log .smartdelay/db.log back
         cat .smartdelay/db.log; sd --status",
    );
    let gap = "bytes of output could not be written: no space left on device";
    stack
        .sh("unshare -m scene")
        .stdout(contains(gap).and(contains("running")))
        .stderr(contains("warning: db: its log has a gap").and(contains(gap)));
}
