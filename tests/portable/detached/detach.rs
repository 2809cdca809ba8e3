//! `--detach`.

use super::Stack;
use crate::fixture::*;

#[test]
fn the_service_is_left_running_and_its_output_goes_to_its_log() {
    let stack = Stack::new();
    stack
        .sh("sd --name db --start 'helper service db' --says ready --detach")
        .stdout("")
        .stderr(
            contains(native("; detached, with its log in .smartdelay/db.log"))
                .and(contains("db ready").not()),
        );
    assert!(stack.any_alive("pids"));
    until("the line in the log", || {
        stack.read(".smartdelay/db.log") == "db ready\n"
    });
}

#[test]
fn after_a_failed_wait_the_service_is_stopped_and_its_last_lines_are_shown() {
    let stack = Stack::new();
    stack
        .sh("sd -q --name db --start 'helper seq 40 + service db' --says ready -c 'exit 9' --stop-on 9 --teardown 'touch torn' --detach")
        .code(9)
        .stderr(contains("| 40\n").and(contains("| db ready\n")).and(contains("| 1\n").not()));
    assert!(stack.exists("torn") && !stack.any_alive("pids"));
    stack
        .sh("sd --status db")
        .code(1)
        .stdout(contains("stopped"));
}

#[test]
fn a_service_that_fails_is_named_by_its_name() {
    Stack::new()
        .sh("sd -q --name db --start 'helper echo no config + exit 2' -f never --detach")
        .code(1)
        .stderr(contains("| no config\n").and(contains("db failed: exit 2")));
}

#[test]
fn kill_during_the_wait_has_the_service_torn_down() {
    let stack = Stack::new();
    let mut run = stack.start(
        "sd --name db --start 'helper service db' --detach -t 0 -f never --teardown 'touch torn'",
    );
    stack.await_file("db.pid");
    run.kill();
    stack.await_file("torn");
    stack.await_end();
}

#[test]
fn the_same_line_again_starts_nothing() {
    let stack = Stack::new();
    stack
        .sh("up db && up db -v -t 5m")
        .stderr(contains("it was running already"));
    assert_eq!(stack.lines("pids"), 1);
}

#[test]
fn the_same_line_again_waits_for_its_checks() {
    let stack = Stack::new();
    stack.sh("touch there; up db -f there; rm there");
    stack.sh("up db -f there -n 1").code(1);
    stack.sh("sd --status db");
}

#[test]
fn the_same_line_again_takes_what_the_service_wrote_as_fresh() {
    for check in [
        "--file out",
        "--glob 'o*t'",
        "--log out ready",
        "-f . --next --file out",
    ] {
        let line = format!(
            "sd --name db --start 'helper write out ready + sleep 999' {check} --fresh --detach"
        );
        Stack::new().sh(&format!("{line} && {line} -n 1"));
    }
}

#[test]
fn a_server_that_ends_while_a_later_stage_starts_fails_the_wait() {
    let (stack, port) = (Stack::new(), free_port());
    stack
        .sh(&format!(
            "sd --name app --start 'helper listen {port} + await quit' --tcp {port} \
             --next --start 'helper note-pid pids + touch quit + sleep 999' --file never --detach"
        ))
        .code(1)
        .stderr(contains(
            "crashed: exit 0, and its server no longer answers",
        ));
    assert!(!stack.any_alive("pids"));
}

#[test]
fn other_options_under_a_running_name_give_1() {
    let stack = Stack::new();
    stack
        .sh("up db; up db --teardown true")
        .code(1)
        .stderr(contains(
            "cannot detach db: it is running already with other options",
        ));
    assert!(stack.lines("pids") == 1 && stack.any_alive("pids"));
}

#[test]
fn other_lines_to_wait_for_under_a_running_name_give_1() {
    let stack = Stack::new();
    stack.write("log", "listening\n");
    stack.sh("up db --next --log log listening").success();
    for other in ["log migrated", "log listening --match-count 3"] {
        stack
            .sh(&format!("up db --next --log {other}"))
            .code(1)
            .stderr(contains("a check differs"));
    }
}

#[test]
fn a_line_that_the_running_name_would_have_failed_on_does_not_count_as_come() {
    let stack = Stack::new();
    stack.write("log", "listening\n");
    stack.sh("up db --fail-if --log log broken").success();
    stack
        .sh("up db --next --log log broken")
        .code(1)
        .stderr(contains("with other options"));
}

#[test]
fn the_same_line_again_names_the_way_out_if_its_checks_no_longer_pass() {
    let stack = Stack::new();
    stack.sh("touch there; up db -f there; rm there");
    stack
        .sh("sd -n 1 --name db --start 'helper service db' --says ready -f there --detach")
        .code(1)
        .stderr(contains("first end it with --stop db"));
}

#[test]
fn the_same_line_again_fails_if_the_service_crashes_during_its_wait() {
    let stack = Stack::new();
    stack.sh("touch there; up db -f there; rm there");
    let mut again =
        stack.start("sd -t 0 --name db --start 'helper service db' --says ready -f there --detach");
    again.await_stderr("file there");
    stack.crash("db");
    again
        .finish()
        .code(1)
        .stderr(contains("db crashed: exit 3"));
}

#[test]
fn many_at_the_same_moment_start_it_once() {
    let stack = Stack::new();
    for mut run in [(); 12].map(|()| stack.start("up db")) {
        run.finish().success();
    }
    assert_eq!(stack.lines("pids"), 1);
}

#[test]
fn a_run_that_waits_for_another_fails_with_it() {
    let stack = Stack::new();
    let mut first = stack.start("up db -t 0 -f never");
    stack.await_file("db.pid");
    let mut second = stack.start("up db -v -t 0 -f never");
    second.await_stderr("waiting for another run to start db");
    stack.write("db.crash", "");
    first.finish().code(1);
    second.finish().code(1).stderr(contains("it has failed"));
}

#[test]
fn retry_for_limits_the_wait_for_another_run() {
    let stack = Stack::new();
    let mut first = stack.start("up db -f there -t 0");
    stack.await_file("pids");
    stack.sh("up db -f there --retry-for 100ms").code(1);
    stack.write("there", "");
    first.finish().success();
}

#[test]
fn a_service_that_has_crashed_is_torn_down_and_started_again() {
    let stack = Stack::new();
    let up = "up db --teardown 'helper append torn @SMARTDELAY_STATUS'";
    stack.sh(up);
    stack.crash("db");
    stack
        .sh(up)
        .stderr(contains("db crashed: exit 3; starting it again"));
    stack.sh("sd --status db");
    assert_eq!(stack.read("torn"), "1\n");
}

#[test]
fn the_report_and_the_journal_are_those_of_the_wait() {
    let stack = Stack::new();
    stack.sh("up db --report - --journal journal >report; sd --stop");
    assert_eq!(stack.json("report")["outcome"], "success");
    assert_eq!(stack.lines("journal"), 1);
}

#[test]
fn what_cannot_work_is_refused() {
    for (arguments, cause) in [
        ("--name a -f . --detach", "--detach needs --start"),
        ("--start ran -f . --detach", "--detach needs --name"),
        (
            "--name a --start ran -f . --detach -- true",
            "in place of a COMMAND",
        ),
        ("--name .a --start ran -f . --detach", "does not begin with"),
        ("--name a/b --start ran -f . --detach", "may hold letters"),
        (
            &format!("--name {:065} --start ran -f . --detach", 0),
            "64 characters",
        ),
        (
            "--on-crash fail ran",
            "--on-crash needs --start or --supervise",
        ),
        ("--on-crash never --supervise ran", "fail, warn"),
        ("--supervise", "--supervise needs a COMMAND"),
        (
            "--supervise -n 3 ran",
            "--supervise does not go with --max-attempts (-n); give that option to a second smartdelay",
        ),
        ("--supervise -c ran", "write --supervise sh -c SCRIPT"),
        ("--supervise --report - ran", "--report - does not go with"),
        ("--stop ../db", "may hold letters"),
        ("--stop ''", "is a variable unset?"),
        ("--stop --name db", "write --stop NAME"),
        ("--logs -f db", "takes only the names of services"),
        ("--stop --status", "--stop does not go with --status"),
        ("--free-port ran", "--free-port does not go with a COMMAND"),
    ] {
        assert_refused(&format!("sd {arguments}"), cause);
    }
}

#[test]
fn neither_stdout_nor_stderr_of_the_caller_is_held() {
    let stack = Stack::new();
    let mut detach = stack.command("up");
    // This returns only once no process has either pipe open.
    let detaching = std::thread::spawn(move || detach.arg("db").output().unwrap());
    until("the end of both pipes", || detaching.is_finished());
    Assert::new(detaching.join().unwrap(), "up db").success();
    assert!(stack.any_alive("pids"));
}

#[test]
fn the_stdin_of_the_caller_is_not_held() {
    let stack = Stack::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    stack.start_with("up db", reader).finish().success();
    // A process that another test is just starting may hold it for a moment.
    until("a broken pipe", || {
        std::io::Write::write_all(&mut writer, b"x").is_err()
    });
    assert!(stack.any_alive("pids"));
}
