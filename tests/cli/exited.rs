//! `--exited`.

use crate::fixture::*;

#[test]
fn a_process_that_is_gone_already_passes() {
    sh("true & wait $!; sd -n 1 --exited $!").success();
}

#[test]
fn the_schedule_finds_the_end_without_watching() {
    sh("await go & sd --no-watch -d 1ms --on-retry 'touch go' --exited $!").success();
}
