//! An option that cannot work on Windows is a usage error that says so.

use crate::fixture::*;

#[test]
fn signal() {
    assert_refused("sd --signal INT ran", "Windows has no signals");
    assert_refused(
        "sd --start ran --signal TERM -f . -- ran",
        "Windows has no signals",
    );
}

#[test]
fn drain() {
    assert_refused(
        "sd --worker --idle-on 3 -n 1 --drain 1s ran",
        "--drain cannot work here",
    );
}

#[test]
fn closed() {
    assert_refused("sd -f . --closed -- ran", "--closed cannot work here");
    assert_refused(
        "sd -f . --fail-if -f x --closed -- ran",
        "--closed cannot work here",
    );
}

#[test]
fn a_script_of_several_lines() {
    for option in ["-c", "--on-retry", "--start", "--start ran --teardown"] {
        assert_refused(
            &format!("sd -f . {option} 'ran\nran' -- ran"),
            "only its first line",
        );
    }
}
