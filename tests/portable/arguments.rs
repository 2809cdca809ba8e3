//! The command line and the environment: what reaches the command, and what is refused.

use crate::fixture::*;

#[test]
fn a_repeated_option_takes_its_last_value() {
    assert_eq!(
        Fixture::new().report("-n 9 -n 2 -d 1ms false")["attempts"],
        2
    );
}

#[test]
fn bad_values_are_refused_with_their_cause() {
    for (script, cause) in [
        ("sd -t 5x ran", "'5x' for '--timeout"),
        ("sd -t -5s ran", "negative"),
        ("sd -d '' ran", "empty"),
        ("sd -k 1,5s ran", "decimal point"),
        (
            "SMARTDELAY_TIMEOUT=1M sd ran",
            "'1M' for SMARTDELAY_TIMEOUT",
        ),
        ("SMARTDELAY_SCHEDULE=often sd ran", "SMARTDELAY_SCHEDULE"),
        ("SMARTDELAY_QUIET=perhaps sd ran", "SMARTDELAY_QUIET"),
        ("sd -n 0 ran", "1 or more"),
        ("sd --jitter 2 ran", "from 0 to 1"),
        ("sd --jitter nan ran", "from 0 to 1"),
        ("sd --factor 0.5 ran", "1 or more"),
        ("sd --step 0 ran", "never move"),
        ("sd --retry-on 9-3 ran", "backwards"),
        ("sd --stop-on 1,,2 ran", "missing"),
        ("sd --expect '(' ran", "unclosed group"),
        ("sd --while-pid 0 ran", "not a process ID"),
        ("sd --glob '[a' -- ran", "invalid --glob"),
        ("sd --log x '[' -- ran", "not a valid regex"),
        ("sd --log x -- ran", "a PATH and a REGEX"),
        ("sd --tcp db -- ran", "port is missing"),
        ("sd --tcp db:99999 -- ran", "1 to 65535"),
        ("sd --tcp ::1:80 -- ran", "brackets"),
        ("sd --tcp 127.0.0.256:1 -- ran", "not an IPv4 address"),
        ("sd --report no/such/folder ran", "cannot write the report"),
        (
            "sd --tiemout 5 ran",
            "'--tiemout' found; a similar argument exists: '--timeout'",
        ),
    ] {
        assert_refused(script, cause);
    }
}

#[test]
fn an_unset_variable_never_passes() {
    let checks = [
        "-c ''",
        "-c ' '",
        "-f ''",
        "--glob ''",
        "--gone ''",
        "--log '' x",
        "--log x ''",
    ];
    for check in checks
        .into_iter()
        .chain(["--tcp ''", "--tcp :80", "--expect ''", "--on-retry ''"])
    {
        assert_refused(&format!("sd {check} -- ran"), "is a variable unset?");
    }
    assert_refused("sd ''", "is a variable unset?");
}

#[test]
fn options_that_cannot_apply_or_contradict_are_refused() {
    for (options, cause) in [
        ("--http-status 200", "--http-status needs --http"),
        ("--target 1-2", "--target needs --worker"),
        ("--fresh", "--fresh needs --file"),
        ("--tcp-hold 1s", "--tcp-hold needs --tcp"),
        (
            "--tcp 1 --tcp-hold 2s -T 1s",
            "shorter than --attempt-timeout",
        ),
        ("-f x --expect y", "--expect needs a command"),
        ("--invert --log x y", "--log does not go with --invert"),
        ("--learn h -n 3", "--max-attempts does not go with --learn"),
        (
            "--no-watch --wake-on .",
            "--wake-on does not go with --no-watch",
        ),
        (
            "-s fixed --factor 3",
            "--factor is for the exponential schedule",
        ),
        ("--adapt step --fib-start 1", "is for the adaptive schedule"),
        ("--adapt binary --step 1s", "--step does not apply"),
        (
            "--min-delay 2s --max-delay 1s",
            "--min-delay 2.00s is longer than --max-delay 1.00s",
        ),
        (
            "-d 2s --max-delay 1s",
            "--delay 2.00s is longer than --max-delay",
        ),
        (
            "-d 1s --min-delay 2s",
            "--min-delay 2.00s is longer than --delay",
        ),
        ("-c true -c true", "&&"),
        ("-c true --stdin replay", "--stdin replay does not apply"),
        ("-f r.json --report ./r.json", "--report would overwrite"),
    ] {
        assert_refused(&format!("sd {options} -- ran"), cause);
    }
}

#[test]
fn a_command_after_checks_must_follow_two_dashes() {
    assert_refused("sd --file . ran", "must follow --");
    assert_refused("sd -t 5", "nothing to do");
}

#[test]
fn variables_set_only_their_own_defaults() {
    let attempts = |script: &str, count: &str| {
        sh(&format!("SMARTDELAY_MAX_DELAY=1ms {script}"))
            .stderr(contains(format!("after {count} attempts")))
    };
    attempts("SMARTDELAY_TIMEOUT=1h sd false", "10").code(1);
    attempts("SMARTDELAY_MAX_ATTEMPTS=' 3\r' sd false", "3").code(1);
    attempts("SMARTDELAY_MAX_ATTEMPTS=3 sd -n 4 false", "4").code(1);
    attempts("SMARTDELAY_MAX_ATTEMPTS= sd false", "10").code(1);
    attempts(
        "SMARTDELAY_MAX_ATTEMPTS=2 sd -c 'helper pass-on 12' -- true",
        "12",
    )
    .success();
    attempts("sd -t 1h helper pass-on 12", "12").success();
    sh("SMARTDELAY_TIMEOUT=50ms sd -f never").code(124);
    sh("SMARTDELAY_ATTEMPT_TIMEOUT=50ms sd -n 1 sleep 1000").code(124);
    sh("SMARTDELAY_QUIET=1 sd true").success().stderr("");
    sh("SMARTDELAY_QUIET=1 sd -v true")
        .success()
        .stderr(contains("succeeded"));
    sh("SMARTDELAY_TIMEOUT=junk SMARTDELAY_QUIET=1 sd --worker --idle-on 1 -n 1 false")
        .success()
        .stderr("");
}

#[test]
fn the_summary_answers_an_empty_command_line() {
    sh("sd").code(125).stdout("").stderr(sh("sd -h").text());
}

#[test]
fn the_long_help_and_the_version() {
    sh("sd --help").success().stdout(
        contains("Limits:")
            .and(contains("--while-pid"))
            .and(contains("Exit status:")),
    );
    sh("sd -V")
        .success()
        .stdout(concat!("smartdelay ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
#[cfg(not(feature = "http"))]
fn a_build_without_http_says_so() {
    assert_refused(
        "sd --http localhost:1 -- ran",
        "built without its 'http' feature",
    );
}

#[test]
fn arguments_arrive_as_they_were_given() {
    sh(r#"sd -n 2 helper arguments 'a b' '' -t --help -- '$HOME' %PATH% '"é"' 'c:\d e\' *"#)
        .success()
        .stdout(r#"[a b][][-t][--help][--][$HOME][%PATH%]["é"][c:\d e\][*]"#);
}
