//! `--learn` and its file. `tests/learning.rs` judges the delays themselves.

use crate::fixture::*;
use crate::support::learn_file::{VERSION_1, runs, with_sample};

#[test]
fn version_1_opens_whole_and_is_added_to() {
    let fixture = with_sample();
    let before = runs(&fixture);
    fixture
        .sh("chmod 640 h; ln -s h link; sd -q --learn link true && stat -c %a h; ls -A")
        .stderr("")
        .stdout("640\nh\nlink\n");
    assert_eq!(runs(&fixture).split_last().unwrap().1, before);
}

#[test]
fn a_write_that_fails_or_is_killed_loses_nothing() {
    let fixture = with_sample();
    fixture
        .sh("set -o pipefail; (ulimit -f 0; sd --learn h true) 2>&1 | cat")
        .success()
        .stdout(contains("cannot add this run"));
    assert_eq!(fixture.read("h"), VERSION_1);
    if available("strace", "strace -o /dev/null true") {
        for call in ["write", "fdatasync", "/^rename"] {
            fixture
                .sh(&format!(
                    "strace -f -P $PWD/.h.smartdelay-draft -o /dev/null -e inject={call}:signal=KILL sd -q --learn h -f .; exit $?"
                ))
                .code(137);
            assert_eq!(fixture.read("h"), VERSION_1);
        }
        fixture
            .sh("sd -q --learn h true && ls -A")
            .stderr("")
            .stdout("h\n");
        assert_eq!(runs(&fixture).len(), 5);
    }
}

#[test]
fn a_pipe_or_a_link_to_nowhere_gets_a_warning() {
    for setup in ["mkfifo h", "ln -s no/such/folder h"] {
        sh(&format!("{setup}; sd --learn h true"))
            .success()
            .stderr(contains("warning: --learn h: "));
    }
}
