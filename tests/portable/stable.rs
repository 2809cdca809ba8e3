//! What disturbs `--stable`, and what does not.

use crate::fixture::*;

#[test]
fn other_files_that_come_and_go_do_not_disturb_a_glob() {
    sh("helper mkdir t + touch t/a.out; sd -d 10ms --stable 100ms --glob 't/**/*.out' -c 'helper mkdir t/d + touch t/b + rm t/b + rm t/d'").success();
}

#[test]
fn a_log_that_has_matched_is_not_disturbed_by_its_rotation() {
    sh("echo ready >log; sd -d 10ms --stable 100ms --log log ready -c 'helper mv log old + touch log'")
        .success();
}

#[test]
fn an_empty_folder_on_the_way_that_comes_and_goes_disturbs_nothing() {
    sh("sd -d 10ms --stable 100ms --gone d/lock -c 'helper mkdir d + rm d'").success();
}
