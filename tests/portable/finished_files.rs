//! `--newer`, a count for `--glob`, and `SMARTDELAY_FILE`.

use crate::fixture::*;

#[test]
fn matches_that_come_one_by_one_add_up() {
    let fixture = Fixture::new();
    fixture.sh("helper mkdir a b + write a/1 x + touch a/empty");
    let mut run = fixture.waiting("--glob '*/*' --non-empty --match-count 3");
    fixture.write("b/2", "x");
    fixture
        .sh("sd -n 1 --glob '*/*' --non-empty --match-count 3")
        .code(1)
        .stderr(contains("2 of 3 matches (not counted: empty)"));
    fixture.write("b/3", "x");
    run.finish().success();
}

#[test]
fn a_search_that_has_stopped_at_the_count_claims_no_total() {
    sh("touch a b c; sd -n 1 --invert --glob '?' --match-count 2")
        .code(1)
        .stderr(contains("at least 2 matches"));
}

#[test]
fn a_path_that_a_pattern_reaches_twice_counts_once() {
    sh("helper mkdir a/a + touch a/a/x; sd -n 1 --glob '**/a/**/x' --match-count 2")
        .code(1)
        .stderr(contains("1 of 2 matches"));
}

#[test]
fn beside_a_log_the_count_is_of_lines_alone() {
    sh("helper write log up + append log up; sd -n 1 --log log up --glob 'l*' --match-count 2")
        .success();
}

#[test]
fn an_inverted_count_passes_on_fewer() {
    sh("touch a b; sd -n 1 --invert --glob '*' --match-count 3").success();
    sh("touch a b; sd -n 1 --invert --glob '*' --match-count 2").code(1);
}

#[test]
fn newer_compares_as_make_does() {
    for (times, status) in [
        ("helper date source 1 + date built 1.5", 0),
        ("helper date source 1 + date built 1", 1),
        ("helper date source 2 + date built 1", 1),
        ("touch built", 0),
        ("touch source", 1),
    ] {
        for check in ["-f built", "--glob 'b*'"] {
            sh(&format!("{times}; sd -n 1 {check} --newer source")).code(status);
        }
    }
}

#[test]
fn a_file_must_be_newer_than_each_of_several() {
    for others in ["--newer old --newer new", "--newer new --newer old"] {
        sh(&format!(
            "helper date old 1 + date built 2 + date new 3; sd -n 1 -f built {others}"
        ))
        .code(1)
        .stderr(contains("not newer than new"));
    }
}

#[test]
fn a_pattern_for_newer_gets_a_warning() {
    sh("sd -f . --newer 'src/*'").stderr(contains("warning: --newer takes no wildcards"));
}

#[test]
fn newer_notices_a_change_to_either_file() {
    for change in ["touch built", "rm source", "helper date source 0.5"] {
        for check in ["-f built", "--glob 'b*'"] {
            let fixture = Fixture::new();
            fixture.sh("helper date built 1 + date built-too 1 + date source 2");
            let mut run = fixture.waiting(&format!("{check} --newer source"));
            run.await_stderr("not newer than source");
            fixture.sh(change);
            run.finish().success();
        }
    }
}

#[test]
fn options_for_files_are_refused_without_one() {
    assert_refused(
        "sd --gone a --newer b -- ran",
        "--newer needs --file or --glob",
    );
    assert_refused("sd -f a --newer '' -- ran", "--newer");
    assert_refused("sd -f a --match-count 2 -- ran", "or --glob");
}

#[test]
fn a_command_among_the_checks_and_a_later_service_find_the_file() {
    sh("touch a.csv; sd -n 1 --glob '*.csv' -c 'printenv SMARTDELAY_FILE'").stdout("a.csv\n");
    sh("touch a.csv; sd --glob '*.csv' --next --start 'helper write seen @SMARTDELAY_FILE' -f seen --non-empty -- cat seen").stdout("a.csv\n");
}

#[test]
fn the_file_is_empty_if_another_check_ended_the_wait() {
    sh("SMARTDELAY_FILE=old sd --any --glob '*.csv' -c true -- printenv SMARTDELAY_FILE")
        .stdout("\n");
}

#[test]
fn the_file_is_empty_before_its_glob_has_answered() {
    sh("SMARTDELAY_FILE=old sd --start 'helper write seen @SMARTDELAY_FILE' -f seen --non-empty --next --glob 's*' -- cat seen")
        .stdout("\n");
}

#[test]
fn a_hook_finds_the_file() {
    sh("touch a.csv; sd -q -n 2 --glob '*.csv' -f never --on-retry 'printenv SMARTDELAY_FILE'")
        .code(1)
        .stderr("a.csv\n");
}
