//! Holding a child: what a timeout or a signal leaves, and what they must leave alone.

use std::os::unix::process::CommandExt;

use nix::sys::signal::{SigHandler, SigSet, Signal};

use crate::fixture::*;

/// Starts one of each kind that is hard to stop, notes them in `pids`, and makes `ready`.
fn hard_to_stop(fixture: &Fixture) {
    fixture.program("note", "echo $$ >>pids; touch $1; exec sleep 1000");
    fixture.program(
        "hydra",
        "(note orphan &)
         (trap '' TERM HUP; exec note deaf) &
         setsid note apart &
         note stopped & await stopped; kill -STOP $!
         await orphan; await deaf; await apart; note ready",
    );
}

#[test]
fn a_signal_leaves_nothing_running() {
    for signal in [
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGINT,
        Signal::SIGQUIT,
    ] {
        let fixture = Fixture::new();
        hard_to_stop(&fixture);
        let mut run = fixture.start("exec sd -k 200ms hydra");
        fixture.await_file("ready");
        run.signal(signal);
        run.finish_by(signal).stderr(contains("after 1 attempt"));
        assert!(
            fixture.lines("pids") == 5 && !fixture.any_alive("pids"),
            "{signal}"
        );
    }
}

#[test]
fn the_next_attempt_starts_only_when_a_timed_out_tree_is_gone() {
    let fixture = Fixture::new();
    hard_to_stop(&fixture);
    // On a busy machine an attempt may be cut before its tree is whole. Then another is made.
    fixture.program(
        "twice",
        "[ -e ready ] || exec hydra; for pid in $(cat pids); do ! kill -0 $pid || exit 9; done",
    );
    fixture
        .sh("sd -n 50 -T 1s -k 100ms --stop-on 9 twice")
        .success();
    assert!(fixture.lines("pids") >= 5);
}

#[test]
fn the_command_has_time_to_clean_up_though_its_shell_dies_at_once() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let fixture = Fixture::new();
        fixture.program("careful", "trap 'touch cleaning; await go; echo clean >>log; exit 1' TERM HUP INT; touch ready; while :; do sleep 1; done");
        let mut run = fixture.start("exec sd -k 1h -c 'careful; echo never >>log'");
        fixture.await_file("ready");
        run.signal(signal);
        fixture.await_file("cleaning");
        // As `timeout` does. Only time escalates.
        if signal != Signal::SIGINT {
            run.signal(signal);
        }
        fixture.write("go", "");
        run.finish_by(signal);
        assert_eq!(fixture.read("log"), "clean\n", "{signal}");
    }
}

#[test]
fn a_stopped_command_is_woken_to_end_and_k_0_kills_at_once() {
    sh("sd -t 200ms -k 1h -c 'kill -STOP $$'").code(124);
    sh("sd -t 300ms -k 0 -c 'trap \"echo trapped\" TERM; while :; do sleep 1; done'")
        .code(124)
        .stdout("");
}

#[test]
fn under_nohup_both_ignore_hup() {
    let fixture = Fixture::new();
    let mut run = fixture.start("exec nohup sd -c 'kill -HUP $$; touch ready; await go'");
    fixture.await_file("ready");
    run.signal(Signal::SIGHUP);
    fixture.write("go", "");
    run.finish().success().stderr(contains("after 1 attempt"));
}

#[test]
fn sigpipe_reaches_the_command_as_it_was() {
    sh("sd -n 1 -c 'kill -PIPE $$'").code(141);
    sh("trap '' PIPE; sd -n 1 -c 'kill -PIPE $$' && sd -f . -- sh -c 'kill -PIPE $$'").success();
}

#[test]
fn an_ignored_or_blocked_sigchld_hides_nothing() {
    let fixture = Fixture::new();
    let mut command = fixture.command("sd");
    let hide = || {
        unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
        Ok(SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]).thread_block()?)
    };
    unsafe { command.pre_exec(hide) }.args([
        "-t",
        "100",
        "-n",
        "1",
        "grep",
        "SigBlk",
        "/proc/self/status",
    ]);
    assert_cmd::Command::from_std(command)
        .assert()
        .success()
        .stdout("SigBlk:\t0000000000000000\n");
}

#[test]
fn a_daemon_survives_and_can_go_on_printing() {
    for (options, heard) in [
        ("", true),
        ("--expect up", true),
        ("--output clean", true),
        ("--output last", false),
    ] {
        let fixture = Fixture::new();
        fixture.program(
            "daemon",
            "await go; seq 100000 && echo late && echo late >&2 && touch survived",
        );
        let mut run = fixture.start(&format!("sd {options} -c 'daemon & echo up' >out 2>&1"));
        run.finish().success();
        fixture.write("go", "");
        fixture.await_file("survived");
        until("its output", || {
            fixture.read("out").contains("late") == heard
        });
    }
}

#[test]
fn a_timeout_spares_what_was_there_before_the_attempt() {
    let fixture = Fixture::new();
    fixture.program(
        "first",
        "[ -e pids ] && exec sleep 1000; sleep 1000 >/dev/null & echo $! >pids; exit 1",
    );
    let mut run = fixture
        .start("exec > >(cat >log; touch flushed); exec sd -n 2 -T 1s --on-retry 'echo' first");
    run.finish().code(124);
    fixture.await_file("flushed");
    assert!(fixture.any_alive("pids"));
}

#[test]
fn no_descriptor_of_ours_reaches_a_command() {
    let options = "--report r --learn h --wake-on . --while-pid $$ --expect . --log in x";
    sh(&format!(
        "echo x >in; exec 7<in; ls /proc/self/fd >bare
         echo | sd {options} -c 'ls /proc/self/fd' >check
         sd {options} -c 'echo .' -- ls /proc/self/fd >after
         diff bare check && diff bare after"
    ))
    .success();
}

#[test]
fn the_jobserver_of_make_gets_through() {
    if available("make", "make --version") {
        let fixture = Fixture::new();
        // Each of a and b waits for the other, which takes two job slots.
        fixture.write(
            "Makefile",
            "all:\n\t+sd -n 1 $(MAKE) a b\na:\n\ttouch A; await B\nb:\n\ttouch B; await A\n",
        );
        fixture
            .sh("make -j4")
            .success()
            .stderr(contains("jobserver").not());
    }
}

#[test]
fn as_pid_1_it_reaps_orphans_and_ends_with_143() {
    if !available("PID namespaces", "unshare -pf --mount-proc true") {
        return;
    }
    // Without a /proc of its own, the table of processes has the outer namespace's numbers.
    for proc in ["--mount-proc", ""] {
        let fixture = Fixture::new();
        fixture.program(
            "inner",
            "trap 'touch cleaned; exit' TERM; touch trapped; while :; do sleep 1; done",
        );
        fixture.program(
            "init",
            "(await go & echo $! >orphan); touch go; while kill -0 $(cat orphan); do sleep 0.01; done
             inner & await trapped; kill -TERM 1; wait",
        );
        fixture
            .sh(&format!("unshare -pf {proc} sd -k 1h init"))
            .code(143)
            .stderr(contains("interrupted by TERM"));
        assert!(fixture.exists("cleaned"), "{proc}");
    }
}

#[test]
fn a_child_that_may_not_be_signalled_gets_a_warning_and_no_successor() {
    let nobody = "setpriv --reuid 65534 --inh-caps +setuid --ambient-caps +setuid";
    if available("root", &format!("{nobody} setpriv --reuid 65533 true")) {
        sh(&format!(
            "cp {} smartdelay; {nobody} ./smartdelay -T 3s -k 1h setpriv --reuid 65533 sleep 1000",
            binary()
        ))
        .code(124)
        .stderr(
            contains("warning: cannot stop process")
                .and(contains("not permitted"))
                .and(contains("after 1 attempt")),
        );
    }
}
