//! Command lines as people get them wrong. Each ends in a message with the cause and the way out.

use crate::fixture::*;

#[test]
fn one_double_dash_is_never_both_a_value_and_the_separator() {
    for options in [
        "-c true --expect",
        "--expect",
        "-c true --stop-match",
        "-c true --retry-match",
        "-c true --progress",
        "--start true --says",
        "--tcp 1 --tcp-reply",
        "--http 1 --http-body",
        "-f . --next --log l",
        "--log",
        "-f . -t",
        "-f",
        "-f . --name",
        "--for",
    ] {
        assert_refused(
            &format!("sd {options} $UNSET -- ran"),
            "is a variable unset?",
        );
    }
}

#[test]
fn two_dashes_can_still_be_a_pattern() {
    for options in ["--expect -- --", "--expect=-- --", "--expect -- --then --"] {
        sh(&format!("sd -n 1 -c 'helper echo a--b' {options} echo ran"))
            .success()
            .stdout("ran\n");
    }
}

#[test]
fn an_option_that_is_taken_as_a_pattern_gets_a_warning() {
    sh("sd --stop-match $UNSET -q true")
        .success()
        .stderr(contains("--stop-match has taken -q as its value"));
    sh("sd -q --stop-match=-v --retry-match '--- FAIL' true")
        .success()
        .stderr("");
}

#[test]
fn an_address_in_the_wrong_place_gets_the_advice_for() {
    for (arguments, status) in [
        ("http://localhost:1/", 127),
        ("db:5432", 127),
        ("8080", 127),
        ("--http a:1,b:2", 125),
        ("--tcp postgres://db/app", 125),
        ("--tcp a:1,b:2", 125),
        ("--tcp 'a:1 b:2'", 125),
        ("--http postgres://db/app", 125),
        ("--for 1 db:5432", 125),
        ("-f http://localhost:1/", 1),
        ("--unix db:5432", 1),
    ] {
        sh(&format!("sd -n 1 {arguments}"))
            .code(status)
            .stderr(contains("--for"));
    }
}

#[test]
fn a_guessed_option_is_answered_with_ours() {
    for (guess, ours) in [
        ("--retries 3", "--max-attempts"),
        ("--tries=3", "--max-attempts"),
        ("--interval 1", "--delay"),
        ("--sleep 1", "--delay"),
        ("--backoff 2", "--schedule"),
        ("--dry-run", "--plan"),
        ("--port 80", "--tcp"),
        ("--url x", "--for"),
        ("--fail-on x", "--stop-match"),
        ("--abort-if x", "--fail-if CHECK"),
        ("--json a=1", "--http-json"),
        ("--pid 7", "use --exited PID"),
        ("--wait-pid 7", "use --exited PID"),
        ("--background", "--detach"),
        ("--count 5", "use --match-count N"),
        ("--until 06:00", "use -t DUR or --retry-for DUR"),
        ("--zzz", "--help"),
    ] {
        assert_refused(&format!("sd {guess} ran"), ours);
    }
}

#[test]
fn a_time_of_day_is_not_taken_for_a_duration_that_lacks_a_unit() {
    for option in ["-t", "--retry-for"] {
        assert_refused(&format!("sd {option} 06:00 ran"), "no time of day");
    }
}

#[test]
fn text_in_place_of_codes_is_answered_with_the_option_for_text() {
    for (option, for_text) in [
        ("--stop-on", "--stop-match"),
        ("--retry-on", "--retry-match"),
        ("--success-on", "--expect"),
    ] {
        assert_refused(&format!("sd {option} ERROR ran"), for_text);
    }
}

#[test]
fn expect_with_only_a_url_is_answered_with_http_body() {
    assert_refused("sd --http 1 --expect UP -- ran", "--http-body");
}

#[test]
fn a_password_that_cuts_a_url_short_is_answered_with_its_encoding() {
    assert_refused("sd --http 'http://bob:se#cret@localhost:1/' -- ran", "%23");
}

#[test]
fn an_empty_port_is_put_down_to_an_unset_variable() {
    assert_refused("sd --tcp localhost:$UNSET -- ran", "is a variable unset?");
}

#[test]
fn a_variable_in_single_quotes_is_named_as_the_cause() {
    let mut targets = vec![
        "$URL",
        "localhost:${PORT:-1}",
        "http://$HOST/",
        "http://bob:SECRET@127.0.0.1:$PORT/",
        "http://bob:$SECRET",
    ];
    if cfg!(feature = "protocols") {
        targets.push("postgres://bob:SECRET@localhost:$PORT/app");
        targets.push("redis://:SECRET@localhost:$PORT");
    }
    for target in targets {
        sh(&format!("sd --for '{target}'")).code(125).stderr(
            contains("the shell has not expanded a variable").and(contains("SECRET").not()),
        );
    }
}

#[test]
fn options_after_a_command_that_fails_get_a_hint() {
    sh("SMARTDELAY_MAX_DELAY=1ms sd false -n 2 -q")
        .code(1)
        .stderr(contains("after 10 attempts").and(contains("hint: -n went to false")));
}

#[test]
fn a_path_that_was_meant_as_more_gets_a_hint() {
    for (check, status, hint) in [
        ("--glob '*.{js,css}'", 1, "a --glob for each"),
        ("--file '*.js'", 1, "use --glob"),
        ("--gone '*.js'", 0, "use --invert --glob"),
        ("--invert --file '*.js'", 0, "use --glob"),
        ("--log '*.js' x", 1, "name the one file"),
        ("--wake-on '*.js' -f never", 1, "name the folder"),
        ("--file '~/a.js'", 1, "$HOME"),
        ("--file '$PWD/a.js'", 1, "double quotes"),
        ("--file 'a.js\r'", 1, "CRLF"),
    ] {
        sh(&format!("touch a.js; sd -n 1 {check}"))
            .code(status)
            .stderr(contains("hint: ").and(contains(hint)));
    }
}

#[test]
fn a_time_limit_written_as_for_timeout_points_to_t() {
    sh("sd 30 true")
        .code(127)
        .stderr(contains("for a time limit, -t"));
}

#[test]
#[cfg(feature = "http")]
fn a_stop_match_for_a_body_points_to_curl() {
    assert_refused("sd --http 1 --stop-match failed -- ran", "curl -fsS URL");
}

#[test]
fn a_service_that_prints_nothing_for_says_gets_a_hint() {
    sh("sd -n 2 -d 1ms --start 'sleep 999' --says ready -- true")
        .code(1)
        .stderr(contains("hint: no service has printed anything"));
}

#[test]
fn a_stop_match_in_a_success_gets_a_hint() {
    sh("sd --stop-match Failed echo Failed")
        .success()
        .stderr(contains("hint: the output matched --stop-match"));
}

#[test]
fn no_hint_is_given_where_none_applies() {
    for arguments in [
        "true -n 2",
        "-- false -n 2",
        "false -n default",
        "false -n 2 file",
        "false -q",
        "-q --file '*.js'",
        "--any --file '*.js' --file .",
        "--glob '*.js'",
        "--gone absent",
        "--stop-match Failed echo fine",
    ] {
        sh(&format!("sd -n 1 {arguments}"))
            .code(predicate::in_iter([0, 1]))
            .stderr(contains("hint").not());
    }
}
