//! Ctrl-C, which the console gives to every process that is attached to it.

use std::os::windows::process::CommandExt;

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::detached::Stack;
use crate::fixture::*;

/// Does the helper's `steps` in a console of their own, where Ctrl-C is pressed once the file `up` is there.
fn interrupted(fixture: &Fixture, steps: &str) -> Assert {
    let script = format!("helper ctrl-c-after up + {steps}");
    fixture
        .start_adjusted(&script, |command| {
            _ = command.creation_flags(CREATE_NO_WINDOW)
        })
        .finish()
        .code(STATUS_CONTROL_C_EXIT)
}

#[test]
fn it_ends_the_command_and_the_retries() {
    let fixture = Fixture::new();
    interrupted(
        &fixture,
        "sd -k 1h --report r helper note-pid pids ++ touch up ++ sleep 1000",
    )
    .stderr(contains("interrupted by INT after 1 attempt"));
    assert_eq!(fixture.json("r")["outcome"], "interrupted");
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn it_ends_a_delay() {
    interrupted(
        &Fixture::new(),
        "sd -t 0 -d 1h -f never --on-retry 'touch up'",
    )
    .stderr(contains("interrupted by INT"));
}

#[test]
fn the_command_has_time_to_clean_up() {
    let command =
        "helper catch-ctrl-c ++ touch up ++ await caught ++ sleep 0.5 ++ echo cleaned ++ false";
    interrupted(&Fixture::new(), &format!("sd -k 1h {command}")).stdout("cleaned\n");
}

#[test]
fn a_command_that_goes_on_is_ended_after_kill_after() {
    let fixture = Fixture::new();
    interrupted(
        &fixture,
        "sd -k 100ms helper catch-ctrl-c ++ note-pid pids ++ touch up ++ sleep 1000",
    );
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn a_service_serves_on_until_its_teardown_has_run() {
    let (fixture, port) = (Fixture::new(), free_port());
    let service =
        format!("--start 'helper note-pid pids + listen {port} + sleep 1000' --tcp {port}");
    let teardown = format!("--teardown 'helper sd -n 1 --tcp {port} + touch served'");
    interrupted(
        &fixture,
        &format!("sd {service} {teardown} -- touch up ++ sleep 1000"),
    );
    assert!(fixture.exists("served") && !fixture.any_alive("pids"));
}

#[test]
fn a_detached_service_is_out_of_its_reach() {
    let stack = Stack::new();
    interrupted(&stack, "up db + sd touch up ++ sleep 1000");
    stack.sh("sd --status db").stdout(contains("running"));
}

#[test]
fn under_supervise_it_leaves_nothing() {
    let stack = Stack::new();
    interrupted(
        &stack,
        "sd --supervise up db --teardown 'touch torn' ++ touch up ++ sleep 1000",
    )
    .stderr(contains("crashed").not());
    assert!(stack.exists("torn") && !stack.any_alive("pids"));
}
