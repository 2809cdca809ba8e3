//! What a command or a service has started ends with it, unless it was meant to stay.

use crate::fixture::*;

/// A command with a child. Both note their IDs in `pids`, and the child then makes `up`.
pub const FAMILY: &str =
    "helper note-pid pids + spawn note-pid pids ++ touch up ++ sleep 1000 + sleep 1000";

fn assert_both_gone(fixture: &Fixture) {
    assert!(fixture.lines("pids") >= 2 && !fixture.any_alive("pids"));
}

#[test]
fn a_grandchild_dies_at_a_timeout() {
    for command in [FAMILY.into(), format!("-c '{FAMILY}'")] {
        let fixture = Fixture::new();
        // On a busy machine the time may run out before the tree is whole.
        for seconds in [1, 4, 16, 64] {
            fixture.sh(&format!("sd -t {seconds}s {command}")).code(124);
            if fixture.exists("up") {
                break;
            }
        }
        assert_both_gone(&fixture);
    }
}

#[test]
fn a_services_grandchild_is_gone_after_the_run() {
    for (command, status) in [("true", 0), ("false", 1)] {
        let fixture = Fixture::new();
        fixture
            .sh(&format!("sd --start '{FAMILY}' -f up -- {command}"))
            .code(status);
        assert_both_gone(&fixture);
    }
}

#[test]
fn a_services_grandchild_dies_when_smartdelay_is_killed() {
    let fixture = Fixture::new();
    let mut run = fixture.start(&format!("sd -t 0 --start '{FAMILY}' -f never -- true"));
    fixture.await_file("up");
    assert!(fixture.any_alive("pids"));
    run.kill();
    until("the end of both", || !fixture.any_alive("pids"));
}

#[test]
fn a_daemon_that_a_successful_command_leaves_runs_on() {
    for options in ["", "--expect up", "--output clean", "-f . --"] {
        let fixture = Fixture::new();
        let mut run = fixture.start(&format!(
            "sd {options} helper spawn await go ++ touch survived + echo up"
        ));
        run.finish().success();
        fixture.write("go", "");
        fixture.await_file("survived");
    }
}

#[test]
fn a_daemon_can_still_print_after_a_run_that_read_its_output() {
    let fixture = Fixture::new();
    let mut run = fixture
        .start("sd --expect up helper spawn await go ++ echo late ++ touch printed + echo up >out");
    run.finish().success();
    fixture.write("go", "");
    fixture.await_file("printed");
    until("the daemon's line", || fixture.read("out") == "up\nlate\n");
}
