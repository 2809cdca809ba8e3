//! How inputs are read, and those that are refused.

use super::*;

#[test]
fn shell_syntax_in_an_input_stays_text() {
    let text = r#"$(touch ran) `touch ran` '"; touch ran; * ~ $HOME"#;
    for input in [
        "name",
        "attempts",
        "timeout",
        "attempt-timeout",
        "for",
        "wait-timeout",
        "binary",
        "summary",
    ] {
        let job = Job::new();
        let ended = job.step(&[(input, text), ("run", "true"), ("wait-options", "--file .")]);
        assert!(!job.fixture.exists("ran"), "{input}");
        match input {
            "name" => ended.success().stderr(contains(text)),
            _ => ended.code(125),
        };
    }
}

#[test]
fn options_are_split_at_spaces_outside_quotes_and_never_expanded() {
    let job = Job::new();
    let options = r#"-n 1 --file * --file $(pwd)
        --file 'a "b" $(touch ran)' --file="it's"\d~ --report report"#;
    job.step(&[("wait-options", options)]).code(1);
    let report = job.fixture.json("report");
    let checks = report["checks"].as_array().unwrap();
    let targets: Vec<_> = checks.iter().map(|check| &check["target"]).collect();
    assert_eq!(
        targets,
        ["*", "$(pwd)", r#"a "b" $(touch ran)"#, r"it's\d~"]
    );
}

#[test]
fn a_stray_word_among_the_options_is_never_run() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--stop-match never ran")],
        "unexpected 'ran'",
    );
    assert_step_refused(&[("run", "ran"), ("options", "-- ran")], "takes no command");
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "-v ran")],
        "unexpected 'ran'",
    );
}

#[test]
fn a_mistake_in_the_scripts_options_is_found_before_a_server_starts() {
    assert_step_refused(
        &[
            ("run", "ran"),
            ("attempts", "many"),
            ("start", "ran"),
            ("wait-options", "--says up"),
        ],
        "'many'",
    );
}

#[test]
fn an_open_quote_is_refused() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--expect it's")],
        "never closed",
    );
}

#[test]
fn an_option_that_runs_nothing_is_no_success() {
    assert_step_refused(&[("run", "ran"), ("options", "--plan")], "recorded no run");
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "--file . --plan")],
        "recorded no run",
    );
}

#[test]
fn inputs_that_cannot_apply_are_refused() {
    assert_step_refused(&[("run", " \n")], "nothing to do");
    assert_step_refused(
        &[("wait-options", "--file ."), ("triage", "true")],
        "'triage' needs 'run'",
    );
    assert_step_refused(&[("run", "ran"), ("stop", "true")], "a step of its own");
    assert_step_refused(&[("name", "api"), ("stop", "true")], "in place of true");
    assert_step_refused(
        &[("wait-options", "--file ."), ("timeout", "5m")],
        "'wait-timeout'",
    );
    assert_step_refused(
        &[("run", "ran"), ("wait-timeout", "5m")],
        "needs something to wait for",
    );
}

#[test]
fn a_check_among_the_scripts_options_is_refused_since_it_would_end_the_retrying() {
    assert_step_refused(&[("run", "ran"), ("options", "--file .")], "takes no check");
}

#[test]
fn a_wait_for_nothing_is_refused() {
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "--stable 1s")],
        "nothing to wait for",
    );
}

#[test]
fn a_journal_among_the_options_is_refused_rather_than_dropped() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--journal mine")],
        "SMARTDELAY_JOURNAL",
    );
}

#[test]
fn a_switch_is_true_or_false() {
    assert_step_refused(
        &[("run", "ran"), ("triage", "yes")],
        "'triage' must be true or false",
    );
    assert_step_refused(
        &[("run", "ran"), ("summary", "")],
        "'summary' must be true or false",
    );
}

#[test]
fn an_option_cannot_pass_for_a_name_to_stop() {
    assert_step_refused(&[("stop", "api --help")], "'stop' takes true or names");
}

#[test]
fn an_error_that_quotes_an_input_gives_the_runner_no_command() {
    let ended = Job::new().step(&[("run", "true"), ("attempts", "1%0A\n::add-mask::x")]);
    let log = String::from_utf8_lossy(&ended.get_output().stdout).into_owned();
    ended.code(125).stderr("");
    assert!(
        log.starts_with("::error title=smartdelay::") && log.contains("1%250A"),
        "{log}"
    );
    assert_eq!(log.lines().count(), 1, "{log}");
}

#[cfg(feature = "http")]
#[test]
fn the_token_of_a_header_with_no_quotes_is_not_shown() {
    let options = "--http http://127.0.0.1:1/ --http-header Authorization:Bearer s3cret";
    Job::new()
        .step(&[("wait-options", options)])
        .code(125)
        .stdout(contains("unexpected word").and(contains("s3cret").not()));
}
