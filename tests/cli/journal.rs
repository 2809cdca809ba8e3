//! `--name`, the journal and `--summarize`.

use crate::fixture::*;

const JOURNAL_1: &str = include_str!("../data/journal-v1.jsonl");

#[test]
fn a_kill_during_the_write_loses_no_earlier_line() {
    if available("strace", "strace -o /dev/null true") {
        let fixture = Fixture::new();
        fixture.write("j", JOURNAL_1);
        fixture.sh("strace -f -o /dev/null -P j -e inject=write:signal=KILL sd -q --journal j -f .; exit $?").code(137);
        assert_eq!(fixture.read("j"), JOURNAL_1);
    }
}

#[test]
fn a_full_disk_fails_no_run_and_leaves_the_journal_as_it_was() {
    let fixture = Fixture::new();
    fixture.write("j", JOURNAL_1);
    let long = "-f . ".repeat(100);
    fixture
        .sh(&format!(
            "set -o pipefail; (ulimit -f 4; sd -q --journal j {long}) 2>&1 | cat"
        ))
        .success()
        .stdout(contains(
            "warning: cannot add to the journal j: file too large",
        ));
    assert_eq!(fixture.read("j"), JOURNAL_1);
}

#[test]
fn a_journal_that_another_keeps_locked_still_gets_its_line() {
    sh("exec 9>>j; flock 9; sd -q --journal j true 9>&- && wc -l <j")
        .stdout("1\n")
        .stderr("");
}

#[test]
fn a_million_lines_take_little_memory() {
    let line =
        r#"{"version":1,"name":"a","exit_code":0,"attempts":1,"elapsed_ms":1,"waiting_ms":0}"#;
    sh(&format!(
        "ulimit -d 16384; yes '{line}' | head -n 1000000 | sd --summarize -"
    ))
    .stdout(contains("| 1000000 |"));
}

#[test]
fn only_a_command_that_failed_and_then_passed_has_passed_on_retry() {
    let wait = "sd -q --name wait -d 1ms -f there --on-retry 'touch there'";
    let retry = "sd -q --name retry -d 1ms -c '[ $SMARTDELAY_ATTEMPT = 2 ]'";
    sh(&format!(
        "export SMARTDELAY_JOURNAL=j; {wait} && {retry} && sd --summarize j | tail -n 2 | cut -d '|' -f 2,5 | tr -d ' ' | sort"
    ))
    .stdout("retry|1\nwait|0\n");
}
