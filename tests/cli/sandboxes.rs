//! Where the system refuses a call, as sandboxes and emulators do, the next best method serves.
//! And the static binary needs no other file.

use crate::fixture::*;
use crate::server::Port;

/// The start of a command line that runs smartdelay with `call` failing.
fn refusing(call: &str, when: &str) -> Option<String> {
    let strace = format!("strace -o /dev/null -e inject={call}:error=ENOSYS:when={when} sd");
    available("strace", "strace -o /dev/null true").then_some(strace)
}

#[test]
fn without_tee_a_pipe_is_inherited() {
    if let Some(sd) = refusing("tee", "1+") {
        sh(&format!(
            "seq 3 | while read line; do {sd} echo $line; done; echo hi | {sd} cat"
        ))
        .success()
        .stdout("1\n2\n3\nhi\n");
    }
}

#[test]
fn without_tee_a_second_attempt_gets_a_warning_about_its_input() {
    if let Some(sd) = refusing("tee", "1+") {
        sh(&format!("echo hi | {sd} -n 2 -d 1ms -c 'cat; false'"))
            .code(1)
            .stderr(contains("--stdin replay keeps it"));
    }
}

#[test]
fn if_tee_fails_later_every_attempt_still_gets_all_of_the_input() {
    if let Some(sd) = refusing("tee", "3+") {
        sh(&format!("seq 5000 | {sd} -n 2 -d 1ms -c 'wc -l; false'"))
            .code(1)
            .stdout("5000\n5000\n");
    }
}

#[test]
fn without_adoption_the_tree_is_stopped_by_its_parents_with_a_warning() {
    if let Some(sd) = refusing("prctl", "1+") {
        let fixture = Fixture::new();
        fixture.program(
            "deaf",
            "trap '' TERM; echo $$ >pids; kill -TERM $1; exec sleep 1000",
        );
        fixture
            .sh(&format!("{sd} -k 100ms -c 'deaf $PPID & wait'; exit $?"))
            .code(143)
            .stderr(contains(
                "warning: this system refuses to hand us the command's orphans",
            ));
        fixture
            .sh("while grep -qs '^State:.[^Z]' /proc/$(cat pids)/status; do sleep 0.01; done")
            .success();
    }
}

#[test]
#[ignore = "needs root and STATIC_BINARY: see docs/building.md"]
fn the_static_binary_works_in_an_empty_chroot() {
    let binary = static_binary().expect("STATIC_BINARY is not set");
    let (fixture, port) = (Fixture::new(), Port::closed());
    fixture.sh(&format!("cp {binary} smartdelay")).success();
    let checks = format!(
        "--tcp localhost:{} --file /smartdelay -- /smartdelay -t 200ms /smartdelay -q -f never",
        port.number
    );
    let mut run = fixture.start(&format!("chroot . /smartdelay {checks}"));
    run.await_stderr("connection refused");
    let _listener = port.open();
    run.finish()
        .code(124)
        .stderr(contains("succeeded").and(contains("/smartdelay: timed out")));
}
