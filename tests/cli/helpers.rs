//! The extra processes that smartdelay starts, and what happens when it can start none.

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::server::hung;

/// Prints the command lines of the processes that have `MARK=` and the folder in their environment.
const LIST: &str = r#"for pid in $(grep -lsxz "MARK=$PWD" /proc/[0-9]*/environ | cut -d / -f 3); do
    tr '\0' ' ' </proc/$pid/cmdline; echo; done"#;

#[test]
fn the_reader_that_is_left_for_a_daemon_does_not_show_our_arguments() {
    let (port, _server) = hung();
    sh(&format!(
        "MARK=$PWD sd -q --expect up -c 'sleep 999 & echo up' --next --tcp {port} --on-retry ': SECRET'
         until {{ {LIST}; }} >list; grep -q 'smartdelay: output' list && ! grep -q SECRET list; do :; done"
    ))
    .success();
}

#[test]
fn neither_a_keeper_nor_the_holder_of_stdin_shows_our_arguments() {
    for (run, helper) in [
        (
            "sd --on-retry ': SECRET' --start 'sleep 999' -f . --",
            "keeper",
        ),
        ("sleep 999 | MARK=$PWD sd --on-retry ': SECRET'", "stdin"),
    ] {
        let fixture = Fixture::new();
        let _run = fixture.start(&format!("MARK=$PWD {run} sleep 999"));
        fixture
            .sh(&format!(
                "until {{ {LIST}; }} >list; grep -q 'smartdelay: {helper}' list && [ $(grep -c SECRET list) = 1 ]; do :; done"
            ))
            .success();
    }
}

/// The start of a command line that runs a copy of smartdelay as a user who may have this many threads.
fn with_few_threads(threads: u32) -> Option<String> {
    // A user of its own, since the limit counts all of a user's threads.
    let user = 3_000_000 + std::process::id() * 10 + threads;
    let drop_root = format!("setpriv --reuid {user} --regid {user} --clear-groups");
    let run = format!(
        "cp {} copy; {drop_root} prlimit --nproc={threads} ./copy",
        binary()
    );
    available(
        "root and util-linux",
        &format!("{drop_root} prlimit --nproc=9 true"),
    )
    .then_some(run)
}

#[test]
fn with_too_few_threads_a_service_gives_125_and_the_cause() {
    for threads in [1, 2, 3] {
        if let Some(sd) = with_few_threads(threads) {
            sh(&format!(
                "{sd} -t 30 --start 'echo up' --says up -- echo ran"
            ))
            .code(125)
            .stdout("")
            .stderr(contains("cannot start a").and(contains("temporarily unavailable")));
        }
    }
}

#[test]
fn a_command_that_changes_its_user_dies_with_us_if_it_keeps_that_setting() {
    let change_user = "setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig keep";
    if !available("root and util-linux", &format!("{change_user} true")) {
        return;
    }
    let fixture = Fixture::new();
    let run = fixture.start(&format!(
        "exec sd {change_user} sh -c 'echo $$; exec sleep 999' >pid"
    ));
    until("the command's ID", || fixture.lines("pid") == 1);
    run.signal(Signal::SIGKILL);
    fixture
        .sh("while grep -qs '^State:.[^Z]' /proc/$(cat pid)/status; do sleep 0.01; done")
        .success();
}
