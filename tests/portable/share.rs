//! `--share`. The rule itself is tested in `tests/simulation/crowd/`.
//!
//! With `-d 1h` a run in line never gets a turn by its schedule, so only another run can have freed it.

use crate::fixture::*;
use crate::support::server::Port;
use crate::support::turns::{IN_LINE, failing, held, in_line};

/// A single attempt is made at once, and so tells the others that all is well.
fn succeed(fixture: &Fixture) {
    fixture.sh("sd --share turns -n 1 true").success();
}

#[test]
fn a_lone_run_has_the_same_delays() {
    let delays = |share| {
        history(
            &Fixture::new().report(&format!("{share} --seed 7 -n 4 -d 5ms false")),
            "delay_ms",
        )
    };
    assert_eq!(delays("--share turns"), delays(""));
}

#[test]
fn a_lone_run_says_nothing_of_turns() {
    sh("sd -v --share turns -n 4 -d 5ms false")
        .code(1)
        .stderr(contains("turn").not());
}

#[test]
fn while_none_fails_runs_do_not_wait_for_each_other() {
    let fixture = Fixture::new();
    let mut first = fixture.start("sd --share turns -d 1h touch a + await b");
    fixture
        .sh("sd --share turns -d 1h touch b + await a")
        .success();
    first.finish().success();
}

#[test]
fn after_a_failure_a_first_attempt_waits_and_all_follow_a_success() {
    let fixture = failing();
    let mut runs = [(); 5].map(|()| in_line(&fixture, "-c 'helper append ran'"));
    assert!(!fixture.exists("ran"));
    succeed(&fixture);
    for run in &mut runs {
        run.finish()
            .success()
            .stderr(contains("succeeded after 1 attempt in"));
    }
    assert_eq!(fixture.lines("ran"), 5);
}

#[test]
fn a_run_in_line_makes_no_fast_polls_and_is_freed_by_a_success() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let number = port.number;
    let mut first = fixture.start(&format!("sd -v -t 0 --share turns -d 1h --tcp {number}"));
    first.await_stderr("attempt 1 failed");
    let mut second = in_line(&fixture, &format!("-t 0 --tcp {number}"));
    let _listener = port.open();
    first.finish().success();
    second
        .finish()
        .success()
        .stderr(contains("succeeded after 1 attempt in"));
}

#[test]
fn a_failure_that_a_rule_stops_holds_up_nobody() {
    let fixture = Fixture::new();
    fixture.sh("sd --share turns --stop-on 1 false").code(1);
    fixture
        .sh("sd -v --share turns -d 1h true")
        .success()
        .stderr(contains(IN_LINE).not());
}

#[test]
fn a_retry_after_that_one_run_saw_holds_another_until_its_deadline() {
    let fixture = held();
    fixture
        .sh("sd --share turns -t 2s touch ran")
        .code(124)
        .stderr(contains("not tried: another run was asked to retry later"));
    assert!(!fixture.exists("ran"));
}

#[test]
fn a_run_that_is_held_beyond_retry_for_fails() {
    held()
        .sh("sd --share turns --retry-for 2s true")
        .code(1)
        .stderr(contains("gave up after 0 attempts"));
}

#[test]
fn a_hung_run_with_long_delays_holds_up_no_quicker_one() {
    let fixture = failing();
    // With so little time its attempt is made out of turn, and then others wait for its answer.
    let _hung = fixture
        .start_smartdelay("--share turns -d 1h --retry-for 2s helper touch began + await end");
    fixture.await_file("began");
    fixture
        .sh("sd --share turns --retry-for 1h helper touch end")
        .success();
}

#[test]
fn a_slow_run_beside_a_quick_one_keeps_the_time_of_its_own_attempts() {
    let fixture = Fixture::new();
    let mut slow = fixture.start_smartdelay(
        "--share turns -n 4 -s fixed -d 50ms --report r helper touch began + await go + sleep 0.3 + false",
    );
    fixture.await_file("began");
    let mut quick =
        fixture.start_smartdelay("--share turns -t 0 -s fixed -d 20ms helper touch go + rm end");
    slow.finish().code(1);
    let report = fixture.json("r");
    assert!(report["elapsed_ms"].as_f64() >= Some(1200.0), "{report}");
    fixture.write("end", "");
    quick.finish().success();
}

#[test]
fn a_run_for_which_nobody_has_tried_keeps_all_its_attempts() {
    let fixture = Fixture::new();
    fixture
        .sh("sd --share turns -n 12 -d 1ms --max-delay 1ms false")
        .code(1);
    fixture
        .sh("sd --share turns -n 3 -d 50ms -c 'helper pass-on 3'")
        .success();
}

#[test]
fn a_file_that_another_option_names_is_refused() {
    for other in ["--journal turns", "--file turns", "--wake-on turns"] {
        assert_refused(
            &format!("sd --share turns {other} -c ran"),
            "--share needs a file of its own",
        );
    }
}

#[test]
fn under_any_a_file_ends_the_wait_for_a_turn() {
    let fixture = failing();
    let mut run = in_line(&fixture, "-t 0 --any -f ready -c false");
    fixture.write("ready", "");
    run.finish().success();
}

#[test]
fn a_run_that_hangs_while_it_tries_for_all_holds_up_no_other() {
    let fixture = failing();
    let _hung = fixture.start("sd --share turns -c 'helper touch began + await never'");
    fixture.await_file("began");
    fixture.sh("sd --share turns -n unlimited true").success();
}

#[test]
fn a_file_that_is_not_ours_is_left_untouched() {
    for content in [&b"precious\n"[..], b"\xff\xfe\0", b"smartdelay"] {
        let fixture = Fixture::new();
        fixture.write("turns", content);
        let assert = fixture
            .sh("sd --share turns -d 1ms -c 'helper pass-on 3'")
            .success();
        let stderr = String::from_utf8_lossy(&assert.get_output().stderr);
        assert_eq!(
            stderr
                .matches("--share turns: not a file of --share")
                .count(),
            1,
            "{stderr}"
        );
        assert_eq!(std::fs::read(fixture.path("turns")).unwrap(), content);
    }
}

#[test]
fn an_empty_file_is_taken() {
    let fixture = Fixture::new();
    fixture
        .sh("touch turns; sd -q --share turns true")
        .stderr("");
    assert!(!fixture.read("turns").is_empty());
}

#[test]
fn a_wait_for_files_alone_takes_no_turns() {
    held().sh("sd -t 0 --share turns -f .").success();
}

#[test]
fn plan_leaves_the_file_alone() {
    let fixture = Fixture::new();
    fixture.sh("sd --plan --share turns").success();
    assert!(!fixture.exists("turns"));
}

#[test]
fn it_is_refused_where_it_cannot_apply() {
    assert_refused("sd --share turns --worker --idle-on 3 ran", "--worker");
    assert_refused(
        "sd --share turns --start ran -f ready -- ran",
        "--share does not go with --start",
    );
    assert_refused(
        "sd --share turns --report turns ran",
        "--report would overwrite",
    );
}

#[test]
fn runs_that_are_killed_in_line_hold_up_no_other() {
    let fixture = failing();
    for mut run in [(); 3].map(|()| in_line(&fixture, "true")) {
        run.kill();
    }
    fixture.sh("sd --share turns -n unlimited true").success();
}

#[test]
fn deleting_the_file_frees_the_runs_in_line() {
    let fixture = held();
    let mut run = in_line(&fixture, "true");
    fixture.sh("rm turns").success();
    run.finish().success();
}

#[test]
fn without_watching_fresh_still_compares_with_the_start_of_the_run() {
    let fixture = failing();
    let mut run = in_line(
        &fixture,
        "-t 1h --no-watch --fresh --file new -c 'helper true'",
    );
    run.await_stderr("file new: not found");
    fixture.write("new", "");
    fixture.sh("sd --share turns -d 1ms true").success();
    run.finish().success();
}
