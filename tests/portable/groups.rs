//! `--next`.

use crate::fixture::*;

#[test]
fn invert_applies_to_its_own_group() {
    sh("touch here; sd -n 1 -f here --next --invert -f absent").success();
    sh("touch here; sd -n 1 --invert -f absent --next -f here").success();
    sh("touch here; sd -n 1 -f here --next --invert -f here").code(1);
}

#[test]
fn a_script_is_a_check_of_its_group() {
    sh("sd -n 1 -f . --next --invert -c false").success();
    sh("sd -n 1 --invert -f absent --next -c true").success();
}

#[test]
fn non_empty_applies_to_its_own_group() {
    sh("touch empty; echo x >full; sd -n 1 -f empty --next -f full --non-empty").success();
    sh("touch empty; echo x >full; sd -n 1 -f empty --non-empty --next -f full").code(1);
}

#[test]
fn other_options_apply_to_the_run_wherever_they_stand() {
    let report = Fixture::new().report("-n 9 -f a --next -f b -d 1ms --next -n 2 -f c");
    assert_eq!(report["attempts"], 2);
    sh("sd -n 1 -f absent --any --next -f .").success();
}

#[test]
fn options_that_exclude_each_other_may_stand_in_two_groups() {
    sh("echo up >log; sd -n 1 --log log up --next --invert -f absent").success();
    for groups in [
        "--log l x --invert --next -f .",
        "-f . --next --log l x --invert",
    ] {
        assert_refused(&format!("sd {groups} -- ran"), "does not go with");
    }
}

#[test]
fn a_group_with_no_check_is_refused() {
    for (groups, cause) in [
        ("--next -f .", "group 1 has no check"),
        ("-f . --next", "group 2 has no check"),
        ("-f . --next -t 5 --next -f .", "group 2 has no check"),
        ("--next", "group 1 has no check"),
    ] {
        assert_refused(&format!("sd {groups} -- ran"), cause);
    }
}

#[test]
fn an_option_needs_a_check_of_its_own_group() {
    assert_refused(
        "sd --tcp 1 --next -f . --tcp-hold 1s -- ran",
        "group 2: --tcp-hold needs --tcp",
    );
}

#[test]
fn the_word_is_no_option_as_a_value_or_in_the_command() {
    sh("echo --next >log; sd -n 1 --log log --next -- echo --next")
        .success()
        .stdout("--next\n");
    sh("echo up >./--next; sd -n 1 --log --next up --next -f .").success();
    sh("sd -n 1 echo --next").success().stdout("--next\n");
}
