//! Nothing that a service started outlives the run, however that ends.

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::services::SERVER;
use crate::terminal::Terminal;

/// A service with a background child, an orphan, a daemon and a server that ignores TERM. All note
/// their IDs in `pids`, and it makes `up` once they have.
fn with_hard_service() -> Fixture {
    let fixture = Fixture::new();
    fixture.program("note", "echo $$ >>pids; touch $1; exec sleep 1000");
    fixture.program(
        "hard",
        "note child & (note orphan &); (setsid note daemon &); (trap '' TERM; exec note deaf) &
         for marker in child orphan daemon deaf; do await $marker; done; exec note up",
    );
    fixture
}

const HARD: &str = "sd -k 200ms --start hard -f up";

fn assert_all_gone(fixture: &Fixture) {
    assert!(fixture.lines("pids") >= 5 && !fixture.any_alive("pids"));
}

#[test]
fn nothing_is_left_whatever_the_commands_status() {
    for (command, status) in [("true", 0), ("false", 1), ("sh -c 'kill -KILL $$'", 137)] {
        let fixture = with_hard_service();
        fixture.sh(&format!("{HARD} -- {command}")).code(status);
        assert_all_gone(&fixture);
    }
}

#[test]
fn nothing_is_left_after_a_wait_that_fails() {
    let fixture = with_hard_service();
    fixture
        .sh(&format!("{HARD} -c 'exit 127' -- true"))
        .code(127);
    assert_all_gone(&fixture);
}

#[test]
fn nothing_is_left_after_a_timeout() {
    let fixture = with_hard_service();
    fixture
        .sh(&format!("{HARD} -t 3s -f never -- true"))
        .code(124);
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn nothing_is_left_after_the_service_has_crashed() {
    let fixture = with_hard_service();
    fixture
        .sh("sd -k 200ms --start 'hard & await up; exit 9' -f never -- true")
        .code(1);
    assert_all_gone(&fixture);
}

#[test]
fn nothing_is_left_after_a_signal_during_the_wait() {
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        let fixture = with_hard_service();
        let mut run = fixture.start(&format!("exec {HARD} -f never -- true"));
        fixture.await_file("up");
        run.signal(signal);
        run.finish_by(signal);
        assert_all_gone(&fixture);
    }
}

#[test]
fn nothing_is_left_after_a_signal_during_the_command() {
    let fixture = with_hard_service();
    let mut run = fixture.start(&format!("exec {HARD} -- note running"));
    fixture.await_file("running");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM)
        .stderr(contains("interrupted by TERM; note: killed by TERM"));
    assert_all_gone(&fixture);
}

#[test]
fn nothing_is_left_after_smartdelay_is_killed() {
    let fixture = with_hard_service();
    let run = fixture.start(&format!("exec {HARD} -- note running"));
    fixture.await_file("running");
    run.signal(Signal::SIGKILL);
    fixture.sh("for pid in $(cat pids); do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.01; done; done").success();
    assert_eq!(fixture.lines("pids"), 6);
}

#[test]
fn a_service_can_print_while_it_cleans_up_after_smartdelay_is_killed() {
    let fixture = Fixture::new();
    let service =
        "trap \"seq 100000 && touch cleaned; exit\" TERM; { touch up; exec sleep 1000; } & wait";
    let run = fixture.start(&format!(
        "exec sd -k 1h --start '{service}' -f never -- true"
    ));
    fixture.await_file("up");
    run.signal(Signal::SIGKILL);
    fixture.await_file("cleaned");
}

#[test]
fn a_service_that_signals_its_own_group_is_still_stopped_whole() {
    let fixture = with_hard_service();
    fixture
        .sh("sd -k 200ms --start 'hard & await up; kill -TERM -$PPID' -f never -- true")
        .code(1);
    assert_all_gone(&fixture);
}

#[test]
fn ctrl_c_reaches_the_command_and_the_services_only_through_the_stop() {
    let fixture = with_hard_service();
    // The pause is for smartdelay to be past its spawn, when it cannot know who has heard.
    fixture.program("tests", "trap 'kill -0 $(cat pids) && touch served; exit 1' INT; sleep 0.5; echo busy; while :; do sleep 0.1; done");
    let mut terminal = Terminal::run(&fixture, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send(&format!("{HARD} -- tests\n"));
    terminal.expect("busy");
    terminal.send("\x03");
    terminal.expect("services stopped in");
    assert!(fixture.exists("served"));
    assert_all_gone(&fixture);
}

#[test]
fn the_command_has_the_terminal() {
    let fixture = Fixture::new();
    fixture.program(
        "ask",
        "echo name?; read name </dev/tty; echo \"hello $name\"",
    );
    let mut terminal = Terminal::run(&fixture, "bash", &["--norc", "--noediting", "-i"]);
    terminal.send("sd --start 'sleep 1000' -f . -- ask\n");
    terminal.expect("name?");
    terminal.send("Ada\n");
    terminal.expect("hello Ada");
}

#[test]
fn as_pid_1_it_stops_the_services_in_good_order() {
    if available("PID namespaces", "unshare -pf --mount-proc true") {
        for proc in ["--mount-proc", ""] {
            let fixture = Fixture::new();
            fixture.program(
                "daemon",
                "trap 'touch cleaned; exit' TERM; touch up; while :; do sleep 1; done",
            );
            let run = "sd -k 1h --start '(setsid daemon &)' -f up -- sh -c 'kill -TERM 1; exec sleep 1000'";
            fixture.sh(&format!("unshare -pf {proc} {run}")).code(143);
            assert!(fixture.exists("cleaned"), "{proc}");
        }
    }
}

#[test]
fn a_pipe_behind_the_run_ends_with_it() {
    with_hard_service()
        .sh(&format!("{HARD} -- echo ran 2>&1 | grep -c ran"))
        .stdout("1\n");
}

/// A service that notes the signal that stops it in `log`.
fn noting(name: &str) -> String {
    let traps = format!(
        "for signal in TERM INT; do trap \"sleep 0.05; echo {name} $signal >>log; exit\" $signal; done"
    );
    format!("--start '{traps}; touch {name}; while :; do sleep 1; done' -f {name}")
}

#[test]
fn the_last_group_is_stopped_first_and_each_after_its_teardown() {
    let fixture = Fixture::new();
    let group = |name| {
        format!(
            "{} --teardown 'echo {name} $SMARTDELAY_STATUS >>log'",
            noting(name)
        )
    };
    fixture
        .sh(&format!(
            "sd {} --next {} -- sh -c 'exit 7'",
            group("db"),
            group("api")
        ))
        .code(7);
    assert_eq!(fixture.read("log"), "api 7\napi TERM\ndb 7\ndb TERM\n");
}

#[test]
fn signal_applies_to_its_own_group_even_where_it_was_ignored() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd {} --signal int --next {} -- true & wait $!",
            noting("db"),
            noting("api")
        ))
        .success();
    assert_eq!(fixture.read("log"), "api TERM\ndb INT\n");
}

#[test]
fn signal_is_what_a_command_that_times_out_is_stopped_with() {
    sh("sd -t 1s --signal SIGUSR1 -c 'trap \"echo heard; exit\" USR1; while :; do sleep 1; done'")
        .code(124)
        .stdout("heard\n");
}

#[test]
fn a_teardown_outlasts_the_deadline_and_the_signal_that_ended_the_run() {
    let fixture = Fixture::new();
    let teardown = "sleep 1.2; echo $SMARTDELAY_STATUS >torn";
    let mut run = fixture.start(&format!("exec sd -t 1s -k 0 --start true --teardown '{teardown}' -f . -- sh -c 'touch running; exec sleep 1000'"));
    fixture.await_file("running");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
    assert_eq!(fixture.read("torn"), "143\n");
}

#[test]
fn a_further_signal_cuts_a_teardown_short_and_the_services_are_still_stopped() {
    let fixture = with_hard_service();
    let mut run = fixture.start(&format!(
        "exec {HARD} --teardown 'note tearing' -f never -- true"
    ));
    for marker in ["up", "tearing"] {
        fixture.await_file(marker);
        run.signal(Signal::SIGTERM);
    }
    run.finish_by(Signal::SIGTERM)
        .stderr(contains("--teardown failed: interrupted"));
    assert_all_gone(&fixture);
}

/// Suspends the process group of a service whose ID is in `pids`. Its keeper is in that group too.
const SUSPEND: &str = "kill -s STOP -- -$(ps -o pgid= -p $(cat pids) | tr -d \" \")";

#[test]
fn a_service_that_is_suspended_with_its_keeper_is_still_stopped() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -k 1h --start {SERVER} --says ready -- sh -c '{SUSPEND}'"
        ))
        .success();
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn a_service_that_suspends_itself_while_it_is_stopped_gets_kill() {
    let fixture = Fixture::new();
    let service = "echo $$ >pids; trap \"kill -s STOP -- -$PPID\" TERM; echo ready; while :; do sleep 1; done";
    fixture
        .sh(&format!(
            "sd -k 200ms --start '{service}' --says ready -- true"
        ))
        .success();
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn a_suspended_service_is_stopped_after_smartdelay_is_killed() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd --start {SERVER} --says ready -- sh -c '{SUSPEND} && kill -KILL $PPID'; exit $?"
        ))
        .code(137);
    until("the service's end", || !fixture.any_alive("pids"));
}

#[test]
fn a_service_that_dies_during_a_teardown_changes_nothing() {
    let teardown =
        "kill -KILL $(cat pids); while kill -0 $(cat pids) 2>/dev/null; do sleep 0.01; done";
    sh(&format!(
        "sd -q --start {SERVER} --says ready --teardown '{teardown}' -- true"
    ))
    .success()
    .stderr("ready\n");
}

#[test]
fn three_hundred_services_are_all_stopped() {
    let fixture = Fixture::new();
    let services = format!("--start {SERVER} ").repeat(300);
    fixture
        .sh(&format!(
            "ulimit -n 1024; sd -q -t 0 {services} --says ready --match-count 300 -- true"
        ))
        .success();
    assert!(fixture.lines("pids") == 300 && !fixture.any_alive("pids"));
}
