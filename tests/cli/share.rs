//! `--share`. The rule itself is tested in `tests/simulation/crowd/`.
//!
//! With `-d 1h` a run in line never gets a turn by its schedule, so only another run can have freed it.

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::support::turns::{IN_LINE, failing, held, in_line};
use crate::web::{reply, web};

#[test]
fn a_failure_that_triage_stops_holds_up_nobody() {
    let web = web(&[reply("404", "")]);
    let curl = format!("curl -fsS http://127.0.0.1:{}", web.port);
    let fixture = Fixture::new();
    fixture
        .sh(&format!("sd --share turns --triage {curl}"))
        .code(22);
    fixture
        .sh("sd -v --share turns -d 1h true")
        .success()
        .stderr(contains(IN_LINE).not());
}

#[test]
fn a_run_in_line_tries_before_its_time_is_up() {
    for limit in ["-t 4s", "--retry-for 4s"] {
        failing()
            .sh(&format!("sd --share turns -d 1h {limit} true"))
            .success()
            .stderr(contains(IN_LINE));
    }
}

#[test]
fn a_run_with_only_a_limit_of_attempts_gives_up_after_a_last_one() {
    let fixture = failing();
    // The second failure in a row is followed by the second delay.
    fixture.sh("sd --share turns -n 1 false").code(1);
    let mut run = fixture.start("sd --report r --share turns -n 2 -d 5s,1h -c 'exit 3'");
    run.await_stderr(IN_LINE);
    fixture.sh("sd --share turns -n 1 false").code(1);
    run.finish().code(3);
    let report = fixture.json("r");
    assert_eq!(
        (&report["attempts"], &report["exit_code"]),
        (&json!(1), &json!(3))
    );
    assert!(report["elapsed_ms"].as_f64().unwrap() >= 5000.0);
}

#[test]
fn a_command_in_line_is_left_time_to_finish() {
    failing()
        .sh("sd --share turns -d 1h -t 10 sleep 1.2")
        .success();
}

#[test]
fn a_failure_that_fail_if_stops_holds_up_nobody() {
    let web = web(&[reply("500", "")]);
    sh(&format!(
        "sd --share turns --http {} --fail-if --http-status 500; sd -v --share turns -d 1h true",
        web.port
    ))
    .success()
    .stderr(contains(IN_LINE).not());
}

#[test]
fn the_last_look_after_a_process_has_ended_heeds_another_runs_retry_after() {
    let fixture = held();
    let mut run = fixture.start("await quit & exec sd -v --share turns -t 0 --while-pid $! -c ran");
    run.await_stderr("to go sooner, delete the --share file");
    fixture.write("quit", "");
    run.finish().code(1);
    assert!(!fixture.exists("ran"));
}

#[test]
fn a_signal_ends_the_wait_for_a_turn() {
    let fixture = failing();
    let mut run = in_line(&fixture, "touch ran");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
    assert!(!fixture.exists("ran"));
}

#[test]
fn runs_that_are_suspended_in_line_hold_up_no_other() {
    let fixture = failing();
    let ahead = [(); 3].map(|()| in_line(&fixture, "true"));
    ahead.iter().for_each(|run| run.signal(Signal::SIGSTOP));
    fixture.sh("sd --share turns -n unlimited true").success();
}

#[test]
fn a_path_that_can_be_no_file_is_a_warning() {
    for (make, path, cause) in [
        ("mkdir turns", "turns", "is a directory"),
        ("mkfifo turns", "turns", "not a regular file"),
        (":", "missing/turns", "no such file"),
    ] {
        let assert = sh(&format!("{make}; sd --share {path} true")).success();
        let stderr = String::from_utf8_lossy(&assert.get_output().stderr).to_lowercase();
        assert!(
            stderr.contains(cause) && stderr.contains("going on alone"),
            "{stderr}"
        );
    }
}

#[test]
fn a_damaged_file_is_started_afresh() {
    for damage in [
        "truncate -s -9 turns",
        "truncate -s 40 turns",
        "printf junk | dd of=turns bs=1 seek=4150 conv=notrunc status=none",
    ] {
        let fixture = held();
        fixture
            .sh(&format!("{damage}; sd --share turns true"))
            .success()
            .stderr(contains("--share turns: damaged"));
        fixture.sh("sd -q --share turns true").success().stderr("");
    }
}

#[test]
fn a_file_that_is_locked_for_good_fails_no_run() {
    for limit in ["", "-t 4s"] {
        sh(&format!("exec 9>>turns; flock 9; sd --share turns {limit} -d 1ms -c '[ $SMARTDELAY_ATTEMPT = 3 ]' 9>&-"))
            .success()
            .stderr(contains("--share turns: it stays locked"));
    }
}

#[test]
fn a_file_that_gets_locked_for_good_frees_the_runs_in_line() {
    let fixture = failing();
    let mut run = in_line(&fixture, "true");
    let _holder = fixture.start("exec 9>>turns; flock 9; await never");
    run.finish().success().stderr(contains("it stays locked"));
}

#[test]
fn a_full_disk_fails_no_run() {
    if available("mount namespaces", "unshare -m mount -t tmpfs tmpfs .") {
        // With one page left, the first write is torn.
        for size in ["4k", "8k"] {
            let fill = format!("mount -t tmpfs -o size={size} tmpfs full; echo >full/filler");
            let retry = "sd --share full/turns -d 1ms -c '[ \\$SMARTDELAY_ATTEMPT = 3 ]'";
            sh(&format!("mkdir full; unshare -m sh -c \"{fill}; {retry}\""))
                .success()
                .stderr(contains("o space left"));
        }
    }
}

#[test]
fn emptying_the_file_frees_the_runs_in_line() {
    let fixture = held();
    let mut run = in_line(&fixture, "true");
    fixture.sh("flock turns truncate -s 0 turns").success();
    run.finish().success();
}

#[test]
fn a_clock_that_jumps_frees_the_runs_in_line() {
    // Nothing can be preloaded into a static binary.
    if static_binary().is_some() {
        return;
    }
    for seconds in ["-86400", "301"] {
        let fixture = held();
        fixture.write("clock.c", include_str!("../data/clock.c"));
        fixture.sh("cc -shared -fPIC -o clock.so clock.c").success();
        let mut run = fixture.start("LD_PRELOAD=$PWD/clock.so exec sd --share turns true");
        run.await_stderr(IN_LINE);
        fixture.write("clock-offset", seconds);
        run.finish().success();
    }
}
