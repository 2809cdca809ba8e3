//! Patterns as people paste them: `-F`, warnings, and reasons that name the cause of a miss.

use std::io::Write;

use crate::fixture::*;
use crate::server::Port;

const LINE: &str = "Started (pid 7) [main]";
const AS_WRITTEN: &str = "the text is there as written, but is read as a regex: add -F";

/// One try of `--log` with `arguments`, on what `printf` makes of `text`.
fn log(text: &str, arguments: &str) -> Assert {
    sh(&format!("printf '{text}' >l; sd -n 1 --log l {arguments}"))
}

/// Asserts that `arguments` fail with the clue, and pass with `-F`.
fn assert_needs_literal(arguments: &str) {
    let run = |flag| sh(&format!("echo '{LINE}' >l; sd {flag} {arguments}"));
    run("").code(1).stderr(contains(AS_WRITTEN));
    run("-F").success().stderr(contains("-F").not());
}

#[test]
fn a_pasted_line_of_a_log_needs_literal() {
    assert_needs_literal(&format!("-n 1 --log l '{LINE}'"));
}

#[test]
fn a_pasted_line_of_output_needs_literal() {
    assert_needs_literal(&format!("-n 1 --expect '{LINE}' cat l"));
}

#[test]
fn a_pasted_banner_needs_literal() {
    let port = Port::closed().serve(|mut stream, _| _ = writeln!(stream, "{LINE}"));
    assert_needs_literal(&format!("-n 1 -T 0 --tcp {port} --tcp-reply '{LINE}'"));
}

#[test]
#[cfg(feature = "http")]
fn a_pasted_body_needs_literal() {
    let port = crate::web::web(&[crate::web::reply("200", LINE)]).port;
    assert_needs_literal(&format!("-n 1 -T 0 --http {port} --http-body '{LINE}'"));
}

#[test]
fn a_pasted_line_of_a_service_needs_literal() {
    let checks = format!("--start 'cat l; exec sleep 1000' --says '{LINE}'");
    let fixture = Fixture::new();
    fixture.write("l", format!("{LINE}\n"));
    let run = fixture.start(&format!("exec sd -t 0 {checks} -- true"));
    run.await_stderr(AS_WRITTEN);
    fixture.sh(&format!("sd {checks} -F -- true")).success();
}

#[test]
fn a_pasted_rule_that_misses_gets_a_hint() {
    for flag in ["--stop-match", "--retry-match", "--progress"] {
        sh(&format!(
            "sd -n 1 {flag} '{LINE}' -c 'echo \"{LINE}\"; exit 3'"
        ))
        .code(3)
        .stderr(contains(format!(
            "hint: no line matched {flag} ({AS_WRITTEN})"
        )));
    }
    log(LINE, &format!("ready --stop-match '{LINE}'"))
        .code(1)
        .stderr(contains(format!("nor for --stop-match ({AS_WRITTEN})")));
}

#[test]
fn a_pasted_fatal_line_of_a_service_gets_a_hint() {
    let service = format!("--start 'echo \"{LINE}\"; echo up; exec sleep 1000' --says up");
    sh(&format!(
        "sd --stop-match '{LINE}' {service} --next --start 'exit 3' -f never -- true"
    ))
    .code(1)
    .stderr(contains(AS_WRITTEN));
}

#[test]
fn a_line_that_is_not_there_gets_no_clue() {
    log(r"other\n", &format!("'{LINE}'"))
        .code(1)
        .stderr(contains("no matching line\n"));
}

#[test]
fn literal_applies_to_every_group_wherever_it_stands() {
    log(r"a(\nb[\n", "'a(' --next --log l 'b[' --literal").success();
    log(r"abc\n", "a.c -F").code(1);
}

#[test]
fn literal_takes_colour_codes_and_bytes_that_are_not_utf8() {
    log(r"\e[1mcaf\xe9\e[0m up\n", r"$'\e[1mcaf\xe9\e[0m up' -F").success();
}

#[test]
fn literal_is_refused_where_it_cannot_apply() {
    assert_refused("sd -F ran", "-F needs an option that takes a REGEX");
    assert_refused("sd -F --retry-after-match '(1)' ran", "no group to capture");
    assert_refused(
        "sd --worker --work-count '(1)' -F ran",
        "no group to capture",
    );
}

#[test]
fn a_bar_in_a_literal_stop_match_gets_a_warning() {
    sh("sd -F --stop-match 'a|b' true")
        .success()
        .stderr(contains("does not mean 'or'"));
    sh("sd -qF --expect 'a|b' echo 'a|b'").success().stderr("");
}

#[test]
fn a_regex_that_is_not_valid_names_literal() {
    for options in [
        "--log l '[System] [MY-010931]'",
        "--expect '*** up'",
        "--retry-match 'a('",
        "--stop-match 'a('",
        "--progress 'a('",
        "--tcp 1 --tcp-reply '+OK'",
        "--start ran --says 'a('",
        #[cfg(feature = "http")]
        r#"--http 1 --http-body '{"status":"UP"'"#,
    ] {
        assert_refused(&format!("sd {options} -- ran"), "as plain text, add -F");
    }
}

#[test]
fn a_pattern_that_matches_nearly_anything_gets_a_warning() {
    let warns = |why: &'static str| contains("warning: ").and(contains(why)).and(contains("-F"));
    log(r"starting\n", "'[ready]'")
        .success()
        .stderr(warns("[ready] matches any one"));
    log(r"starting\n", "'ready|'")
        .success()
        .stderr(warns("one side of a | is empty"));
    log(r"INFO up\n", "up --stop-match '[ERROR]'")
        .code(1)
        .stderr(warns("--stop-match '[ERROR]'"));
}

#[test]
fn a_closing_line_feed_means_the_end_of_the_line() {
    for pattern in [
        r"'.*ready.*\n'",
        r"'ready\r\n'",
        r"'x|(ready\r?\n)$'",
        r"$'ready\n' -F",
    ] {
        log(r"ready\n", pattern)
            .success()
            .stderr(contains("warning").not());
    }
    log(r"ready not\n", r"'ready\n'").code(1);
}

#[test]
fn a_line_feed_elsewhere_gets_a_warning() {
    log(r"a\nb\n", r"'a\nb'")
        .code(1)
        .stderr(contains("matched one at a time"));
}

#[test]
fn a_last_line_with_no_end_is_named() {
    for pattern in ["'port 80$'", r"'port (?<PORT>\d+)'"] {
        log("port 80", pattern)
            .code(1)
            .stderr(contains("has no line end yet"));
    }
    log("port 80", "80 --match-count 2")
        .code(1)
        .stderr(contains("1 of 2 matching lines\n"));
}

#[test]
fn a_spelling_that_hides_the_line_is_named() {
    for (text, pattern, cause) in [
        (r"u\0p\0\n\0", "up", "UTF-16 with no byte-order mark"),
        (r"caf\xe9 up\n", "café", "not UTF-8"),
        (
            r"cafe\xcc\x81 up\n",
            "café",
            "accents as characters of their own",
        ),
        (r"is\xc2\xa0up\n", "'is up'", "no-break space"),
        (r"up \n", "'up$'", "ends in white space"),
        (r#"{"a":1}\n"#, r#"'"a": 1' -F"#, "with other spacing"),
        (r"caf\\u00E9\n", "café", r"\u escapes"),
    ] {
        log(text, pattern).code(1).stderr(contains(cause));
    }
}

#[test]
#[cfg(feature = "http")]
fn a_body_that_cannot_be_searched_is_named() {
    use crate::web::{reply, web};
    let long = "x".repeat(16 << 20) + "\nup";
    for (reply, cause) in [
        (
            reply("200\nContent-Encoding: gzip", "zz"),
            "compressed (gzip)",
        ),
        (reply("200", ""), "the body is empty"),
        (reply("200", &long), "in the first 16 MiB"),
        (reply("200", "u\0p\0"), "UTF-16"),
    ] {
        let web = web(&[reply]);
        sh(&format!("sd -n 1 -T 0 --http {} --http-body up", web.port))
            .code(1)
            .stderr(contains(cause));
        assert!(web.requests()[0].contains("accept-encoding: identity"));
    }
}

#[test]
fn a_pattern_that_is_too_big_is_refused() {
    assert_refused("sd --expect $(printf %070000d 0) ran", "longer than 64 KiB");
    assert_refused("sd --expect '(a{1000}){1000}' ran", "more than 10 MiB");
    assert_refused(
        r"sd --expect $(printf '\\pL%.0s' $(seq 9000)) ran",
        "more than 10 MiB",
    );
}

#[test]
fn a_status_file_that_ends_as_before_is_read_again() {
    let write = |state| format!("{{ echo state={state}; seq 100; }} 1<>log");
    assert_noticed(&write("init"), "--log log state=done", &write("done"));
}

#[test]
#[cfg(feature = "http")]
fn a_json_value_that_only_looks_the_same_is_spelled_out() {
    let body = crate::web::reply("200", "{\"name\": \"cafe\u{301}\"}");
    let port = crate::web::web(&[body]).port;
    sh(&format!("sd -n 1 -T 0 --http {port} --http-json name=café"))
        .code(1)
        .stderr(contains(r#"name is "cafe\u0301""#));
}
