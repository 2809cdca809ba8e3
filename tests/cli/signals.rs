//! Every signal that would end smartdelay ends the command too, and reaches it just once.

use std::os::unix::process::ExitStatusExt;

use nix::libc;
use nix::sys::signal::{Signal, killpg};

use crate::fixture::*;

/// Cleans up on a signal. A second one would kill the clean-up, which lasts until `go` exists.
const CAREFUL: &str =
    "trap 'trap - TERM INT; touch cleaning; await go && touch cleaned; exit' TERM INT
     echo $PPID >parent; { touch ready; exec sleep 1000; } & wait";

/// Returns once the smartdelay around `careful` has started its sentinel.
fn start_careful(fixture: &Fixture, script: &str) -> Running {
    fixture.program("careful", CAREFUL);
    let run = fixture.start(script);
    fixture.await_file("ready");
    fixture.await_sentinel();
    run
}

/// Gives a second signal, if one were sent, the time to do its harm.
fn let_the_clean_up_end(fixture: &Fixture) {
    fixture.sh("await cleaning; sleep 0.5; touch go").success();
}

#[test]
fn any_signal_that_would_end_us_stops_the_command_first() {
    let signals = [
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
        libc::SIGXCPU,
        libc::SIGSEGV,
        libc::SIGRTMIN() + 3,
    ];
    for signal in signals {
        let fixture = Fixture::new();
        let mut run = fixture
            .start("ulimit -c 0; exec sd -c 'sleep 1000 & echo $! >pids; touch ready; wait'");
        fixture.await_file("ready");
        fixture
            .sh(&format!("kill -{signal} {}", run.pid()))
            .success();
        let ended = run.finish().stderr(contains("interrupted by"));
        assert_eq!(ended.status().signal(), Some(signal));
        assert!(!fixture.any_alive("pids"), "{signal}");
    }
}

#[test]
fn an_alarm_that_was_set_before_our_start_ends_the_run() {
    if available("perl", "perl -e 1") {
        sh("perl -e 'alarm 1; exec @ARGV' sd -v -d 1ms -n unlimited false; exit $?").code(142);
    }
}

#[test]
fn a_slow_reader_is_never_taken_for_a_signal() {
    sh("set -o pipefail; sd --output clean seq 100000 | for i in $(seq 20); do sleep 0.02; head -c 30000; done | wc -c").success().stderr(contains("succeeded"));
}

#[test]
fn a_signal_that_was_ignored_at_the_start_stays_ignored() {
    sh("trap '' USR1; sd -c 'kill -USR1 $PPID $$; sleep 0.1'").success();
}

#[test]
fn the_command_dies_with_us_and_never_takes_a_part_of_its_input_for_the_whole() {
    // It is a race, so it is tried many times.
    for _ in 0..20 {
        let fixture = Fixture::new();
        let script = "echo $$ >pids; echo $PPID >parent; while read line; do echo $line >tmp; done; echo >got";
        let _run = fixture.start(&format!("{{ echo one; sleep 1000; }} | sd -c '{script}'"));
        until("the first line", || fixture.read("tmp") == "one\n");
        let is_alive = "grep -qs '^State:.[^Z]' /proc/$(cat pids)/status";
        fixture
            .sh(&format!(
                "kill -KILL $(cat parent); while {is_alive}; do sleep 0.01; done"
            ))
            .success();
        assert!(!fixture.exists("got"));
    }
}

#[test]
fn a_signal_to_the_whole_group_reaches_the_command_once() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let fixture = Fixture::new();
        let mut run = start_careful(&fixture, "exec sd -k 1h careful");
        killpg(run.pid(), signal).unwrap();
        let_the_clean_up_end(&fixture);
        run.finish_by(signal);
        assert!(fixture.exists("cleaned"), "{signal}");
    }
}

/// Sends `signal` to the whole group `times` times, which is how macOS shows a key such as Ctrl-C.
/// Gives the number of signals that smartdelay then passed on.
fn count_passed_on(wrapper: &str, signal: Signal, times: usize) -> usize {
    let fixture = Fixture::new();
    fixture.write(
        "patient",
        "trap 'echo >>heard' INT QUIT; echo $PPID >parent; touch ready
         until [ -e go ]; do sleep 0.01; done",
    );
    let mut run = fixture.start(&format!("ulimit -c 0; exec {wrapper} sd dash patient"));
    fixture.await_file("ready");
    for time in 1..=times {
        fixture.await_sentinel();
        killpg(run.pid(), signal).unwrap();
        until("the command's trap", || fixture.lines("heard") >= time);
        // A signal that was passed on by mistake would come within this time.
        fixture.sh("sleep 0.5").success();
    }
    fixture.write("go", "");
    run.finish_by(signal);
    fixture.lines("heard") - times
}

#[test]
fn a_second_int_to_the_whole_group_is_not_passed_on_either() {
    assert_eq!(count_passed_on("", Signal::SIGINT, 2), 0);
}

#[test]
fn quit_to_the_whole_group_is_not_passed_on_where_sh_is_bash() {
    // Bash takes the place of /bin/sh in a mount namespace, and dash is kept under its own name.
    let with_bash = r#"unshare --mount bash -c 'cp "$(type -P dash)" dash &&
        mount --bind "$BASH" /bin/sh && PATH=$PWD:$PATH exec "$@"' -"#;
    if available("dash and a mount namespace", &format!("{with_bash} true")) {
        assert_eq!(count_passed_on(with_bash, Signal::SIGQUIT, 1), 0);
    }
}

#[test]
fn under_another_smartdelay_the_command_gets_term_once() {
    let fixture = Fixture::new();
    let mut run = start_careful(&fixture, "exec sd -k 1h sd -k 1h careful");
    run.signal(Signal::SIGTERM);
    let_the_clean_up_end(&fixture);
    run.finish_by(Signal::SIGTERM);
    assert!(fixture.exists("cleaned"));
}

#[test]
fn a_signal_to_the_group_is_passed_on_to_those_who_have_left_it() {
    let fixture = Fixture::new();
    let mut run = start_careful(&fixture, "exec sd -k 1h setsid careful");
    killpg(run.pid(), Signal::SIGTERM).unwrap();
    fixture.write("go", "");
    run.finish_by(Signal::SIGTERM);
    assert!(fixture.exists("cleaned"));
}

#[test]
fn a_signal_to_the_group_just_before_a_fork_still_reaches_the_new_command() {
    if !available("strace", "strace -o /dev/null true") {
        return;
    }
    // The third opening of the terminal comes just before the third fork, and is drawn out.
    let slow = "strace -I never -o /dev/null -P /dev/tty -e inject=/^open:delay_enter=2s:when=3";
    let fixture = Fixture::new();
    let job = "[ $SMARTDELAY_ATTEMPT = 3 ] && exec sleep 1000; sleep 0.1; false";
    let mut run = fixture.start(&format!("exec {slow} sd -d 1ms -c '{job}'"));
    run.await_stderr("attempt 2 failed");
    fixture.sh("sleep 0.2").success();
    killpg(run.pid(), Signal::SIGINT).unwrap();
    run.finish_by(Signal::SIGINT)
        .stderr(contains("interrupted by INT"));
}

#[test]
fn int_is_not_missed_by_a_child_that_is_just_being_forked() {
    // The shell asks for the signal itself, and forks at about the moment that it is passed on.
    for spins in (0..3000).step_by(30) {
        let spin = format!("i=0; while [ $i -lt {spins} ]; do i=$((i + 1)); done");
        let fixture = Fixture::new();
        let mut run = fixture.start(&format!(
            "exec sd -c 'kill -INT $PPID; {spin}; sleep 1000; exit 1'"
        ));
        run.finish_by(Signal::SIGINT);
    }
}

#[test]
fn the_command_after_the_checks_finds_no_child_of_ours() {
    // ps exits 1 when it finds no process.
    sh("sd -c 'sleep 0.2' -- sh -c 'echo ran; exec ps -o args= --ppid $$'")
        .code(1)
        .stdout("ran\n");
}
