//! `--teardown`.

use crate::fixture::*;

#[test]
fn each_teardown_of_a_group_runs_in_order() {
    sh("sd -q --start true --teardown 'helper echo one' --teardown 'helper echo two' -f . -- true")
        .stderr("one\ntwo\n");
}

#[test]
fn a_group_that_never_started_has_no_teardown() {
    let fixture = Fixture::new();
    fixture.sh("sd -n 1 --start true -f never --next --start true --teardown 'touch torn' -f . -- true").code(1);
    assert!(!fixture.exists("torn"));
}

#[test]
fn a_teardown_that_fails_is_only_a_warning() {
    sh("sd --start true --teardown 'helper echo out + exit 3' -f . -- true")
        .success()
        .stdout("")
        .stderr(contains("warning: --teardown failed: exit 3"));
}

#[test]
fn the_last_group_is_torn_down_first_and_each_while_its_service_runs() {
    let group = |name, port| {
        format!(
            "--start 'helper listen {port} + sleep 1000' --tcp {port} --teardown 'helper sd -q -n 1 --tcp {port} + echo {name} @SMARTDELAY_STATUS'"
        )
    };
    let [db, api] = ["db", "api"].map(|name| group(name, free_port()));
    sh(&format!("sd -q {db} --next {api} -- helper exit 7"))
        .code(7)
        .stderr("api 7\ndb 7\n");
}
