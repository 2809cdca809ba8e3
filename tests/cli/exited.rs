//! `--exited`.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn the_end_of_a_process_is_noticed_though_no_one_has_reaped_it() {
    let fixture = Fixture::new();
    let process = fixture.start("exec sleep 1000");
    let mut run = fixture.waiting(&format!("--exited {} -- echo ran", process.pid()));
    run.await_stderr(&format!("exited {}: still running", process.pid()));
    process.signal(Signal::SIGKILL);
    run.finish().success().stdout("ran\n");
}

#[test]
fn a_process_that_is_gone_already_passes() {
    sh("true & wait $!; sd -n 1 --exited $!").success();
}

#[test]
fn a_process_that_lives_passes_only_under_invert() {
    sh("sd -n 1 --exited $$; echo $?; sd -n 1 --invert --exited $$; echo $?").stdout("1\n0\n");
}

#[test]
fn the_schedule_finds_the_end_without_watching() {
    sh("await go & sd --no-watch -d 1ms --on-retry 'touch go' --exited $!").success();
}

#[test]
fn it_can_be_a_bad_end() {
    let fixture = Fixture::new();
    let process = fixture.start("exec sleep 1000");
    let mut run = fixture.waiting(&format!("-f never --fail-if --exited {}", process.pid()));
    process.signal(Signal::SIGKILL);
    run.finish().code(1).stderr(contains("has ended"));
}

#[test]
fn what_is_no_process_id_is_refused() {
    for pid in ["''", "0", "-1", "abc"] {
        assert_refused(&format!("sd --exited {pid} -- ran"), "--exited");
    }
}
