//! `--bash`, scripts for bash that are given to `-c`, and smartdelay as a Makefile's SHELL.

use crate::fixture::*;

#[test]
fn it_runs_bash_and_retries() {
    sh("sd -d 1ms --bash 'a=(x y z); [[ $SMARTDELAY_ATTEMPT == 2 ]]; echo ${a[1]}'")
        .success()
        .stdout("y\n")
        .stderr(contains("attempt 1 failed: bash: exit 1").and(contains("warning").not()));
}

#[test]
fn a_failure_within_a_pipeline_ends_the_script() {
    sh("sd -n 1 --bash '(exit 7) | cat; echo on'")
        .code(7)
        .stdout("");
}

#[test]
fn it_is_a_check_as_c_is() {
    sh("sd -n 1 -f . --next --invert --bash false -- echo ran")
        .success()
        .stdout("ran\n");
    assert_eq!(Fixture::new().report("--bash true -- true")["mode"], "wait");
    sh("sd --worker --idle-on 3 -n 1 --bash 'exit 3'").success();
}

#[test]
fn there_is_one_script_at_most() {
    assert_refused(
        "sd -c ran --bash ran",
        "-c or --bash can be given only once",
    );
    assert_refused("sd --bash ' '", "it is empty");
}

#[test]
fn a_missing_bash_is_named_and_not_retried() {
    sh("sd=$(command -v sd); PATH=/nowhere $sd --bash true")
        .code(127)
        .stderr(contains("after 1 attempt").and(contains("bash: not found")));
}

#[test]
fn where_sh_is_dash_a_script_for_bash_runs_as_before_with_a_warning() {
    if available("dash as sh", "[ /bin/sh -ef \"$(command -v dash)\" ]") {
        sh("sd -q -c 'false &>/dev/null'")
            .success()
            .stderr(contains("has &>").and(contains("use --bash SCRIPT")));
        sh("sd -q --on-retry '[[ -f x ]]' true")
            .success()
            .stderr(contains("--on-retry has [["));
        sh("sd -q -c 'true >/dev/null 2>&1'").success().stderr("");
    }
}

fn make(settings: &str, recipe: &str) -> Assert {
    let fixture = Fixture::new();
    fixture.write(
        "Makefile",
        format!("{settings}\nSHELL := {}\nall:\n\t@{recipe}\n", binary()),
    );
    fixture.sh("make")
}

#[test]
fn it_serves_in_a_makefiles_shellflags() {
    if available("make", "make --version") {
        make(
            ".POSIX:\n.SHELLFLAGS := -q -d 1ms --bash",
            "[[ $$SMARTDELAY_ATTEMPT == 3 ]] | cat; echo try $$SMARTDELAY_ATTEMPT",
        )
        .success()
        .stdout("try 3\n");
    }
}

#[test]
fn a_shells_options_are_answered_with_the_shellflags_to_write() {
    if available("make", "make --version") {
        for settings in [
            ".POSIX:",
            ".SHELLFLAGS := -eu -o pipefail -c",
            ".SHELLFLAGS := -n 3 -uc",
            ".SHELLFLAGS := -ceu",
        ] {
            make(settings, "echo ran")
                .code(2)
                .stdout("")
                .stderr(contains("`.SHELLFLAGS := --bash`"));
        }
    }
}
