//! `--stable` passes only on proof, and is given the time to find it.

use crate::fixture::*;

#[test]
fn the_last_attempt_leaves_room_for_stable() {
    // The second round takes less than the first, from which the room is reckoned.
    let check = "-c '[ $SMARTDELAY_ATTEMPT = 2 ] || { sleep 0.5; false; }'";
    sh(&format!("sd -t 6s -s fixed -d 10s --stable 1s {check}")).success();
}

#[test]
fn a_walk_that_was_cut_proves_nothing_stable() {
    // Every walk finds a match at once, and is cut long before it has seen five billion paths.
    let endless = "touch x.out; for i in $(seq 12); do ln -s . $i; done";
    sh(&format!("{endless}; sd -t 1500ms -T 100ms --stable 100ms --glob '[0-9]*/[0-9]*/[0-9]*/[0-9]*/[0-9]*/[0-9]*/[0-9]*/[0-9]*/[0-9]*/*.out'"))
        .code(124)
        .stderr(contains("timed out\n"));
}

/// The command is part of every round, so whatever it does happens between any two looks.
fn assert_never_stable(setup: &str, check: &str, blink: &str) {
    sh(&format!(
        "{setup}; sd -t 1s -d 10ms --stable 100ms {check} -c '{blink}'"
    ))
    .code(124);
}

#[test]
fn a_lock_that_comes_and_goes_between_looks_is_not_stably_gone() {
    assert_never_stable(":", "--gone lock", "touch lock; rm lock");
}

#[test]
fn a_file_that_goes_and_comes_back_unchanged_is_not_stable() {
    assert_never_stable("touch x", "-f x", "mv x y; mv y x");
}

#[test]
fn a_match_that_comes_and_goes_is_not_stable() {
    assert_never_stable(":", "--invert --glob '*.lock'", "touch a.lock; rm a.lock");
}

#[test]
fn a_folder_that_brings_a_match_in_and_out_is_not_stable() {
    assert_never_stable(
        "mkdir t d; touch d/a.lock",
        "--invert --glob 't/**/*.lock'",
        "mv d t; mv t/d .",
    );
}

#[test]
fn a_file_where_a_glob_needs_a_folder_disturbs_nothing() {
    sh("mkdir -p t/a; touch t/a/a.out; sd -d 10ms --stable 100ms --glob 't/*/*.out' -c 'touch t/s.tmp; mv t/s.tmp t/s'").success();
}

/// Where paths are polled, the news of the file may come after the next try, and cost an attempt.
#[test]
fn a_file_that_the_check_itself_has_made_is_stable_from_then_on() {
    sh("sd -n 1 -d 10ms --any --stable 100ms -f x -c 'touch x'").success();
}
