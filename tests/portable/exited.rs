//! `--exited`.

use crate::fixture::*;

#[test]
fn the_end_of_a_process_is_noticed_though_no_one_has_reaped_it() {
    let fixture = Fixture::new();
    let mut process = fixture.start("sleep 1000");
    let mut run = fixture.waiting(&format!("--exited {} -- echo ran", process.pid()));
    run.await_stderr(&format!("exited {}: still running", process.pid()));
    process.kill();
    run.finish().success().stdout("ran\n");
}

#[test]
fn a_process_that_lives_passes_only_under_invert() {
    let us = std::process::id();
    sh(&format!("sd -n 1 --exited {us}")).code(1);
    sh(&format!("sd -n 1 --invert --exited {us}")).success();
}

#[test]
fn it_can_be_a_bad_end() {
    let fixture = Fixture::new();
    let mut process = fixture.start("sleep 1000");
    let mut run = fixture.waiting(&format!("-f never --fail-if --exited {}", process.pid()));
    process.kill();
    run.finish().code(1).stderr(contains("has ended"));
}

#[test]
fn what_is_no_process_id_is_refused() {
    for pid in ["''", "0", "-1", "abc"] {
        assert_refused(&format!("sd --exited {pid} -- ran"), "--exited");
    }
}
