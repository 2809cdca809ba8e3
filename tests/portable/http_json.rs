//! `--http-json`, and HTTP's options in groups.

use crate::fixture::*;
use crate::support::web::{reply, web};

fn serving(body: &str) -> u16 {
    web(&[reply("200", body)]).port
}

#[test]
fn a_part_that_is_up_does_not_pass_for_the_whole() {
    let port = serving(r#"{"components": {"db": {"status": "UP"}}, "status": "DOWN"}"#);
    let sd = format!("sd -n 1 --for http://localhost:{port} --http-json components.db.status=UP");
    sh(&sd).success();
    sh(&format!("{sd} --http-json status=UP"))
        .code(1)
        .stderr(contains(
            r#"status 200, but the JSON field status is "DOWN""#,
        ));
}

#[test]
fn a_comparison_may_be_written_as_in_jq() {
    let port = serving(r#"{"status": "UP"}"#);
    for condition in ["status==UP", "status = UP", r#".status == "UP""#] {
        sh(&format!("sd -n 1 --http {port} --http-json '{condition}'")).success();
    }
}

#[test]
fn a_body_that_is_not_json_fails() {
    for body in ["", "<html>", r#"{"ok": true"#, r#"{"ok": true} x"#] {
        sh(&format!("sd -n 1 --http {} --http-json ok", serving(body)))
            .code(1)
            .stderr(contains("not JSON"));
    }
}

#[test]
fn a_body_over_16_mib_cannot_be_judged() {
    let port = serving(&format!(r#"{{"ok": true}}{}"#, " ".repeat(16 << 20)));
    sh(&format!(
        "sd -n 1 -T 0 --invert --http {port} --http-json ok"
    ))
    .code(1)
    .stderr(contains("larger than the 16 MiB"));
}

#[test]
fn http_body_must_match_as_well() {
    let sd = format!("sd -n 1 --http {} --http-json ok", serving(r#"{"ok": 1}"#));
    sh(&format!("{sd} --http-body ok")).success();
    sh(&format!("{sd} --http-body absent")).code(1);
}

#[test]
fn a_malformed_condition_is_refused() {
    assert_refused(
        "sd --http localhost:1 --http-json 'a[' -- ran",
        "invalid --http-json",
    );
    assert_refused(
        "sd --http localhost:1 --http-json a --http-method HEAD -- ran",
        "does not go with HEAD",
    );
}

#[test]
fn a_header_goes_to_its_own_group_only() {
    let (first, second) = (web(&[reply("200", "")]), web(&[reply("401", "")]));
    sh(&format!(
        "sd -q -n 1 --http {} --http-header 'Authorization: token' --next --http {} --http-status 401",
        first.port, second.port
    ))
    .success()
    .stderr("");
    assert!(first.requests()[0].contains("token") && !second.requests()[0].contains("token"));
}

#[test]
fn one_warning_names_next_where_options_look_meant_for_one_url() {
    let (one, other) = (serving("a"), serving("a"));
    for options in [
        "--http-header 'authorization: SECRET'",
        "--http-header 'Cookie: SECRET' --http-body x --http-body a",
        "--http-body x --http-body a",
        "--http-status 404 --http-status 200",
    ] {
        sh(&format!(
            "sd -q -n 1 --http {one} --for http://localhost:{other} {options}"
        ))
        .success()
        .stderr(contains("--next").count(1).and(contains("SECRET").not()));
    }
}

#[test]
fn one_origin_or_one_url_gets_no_warning() {
    let port = serving("a");
    sh(&format!(
        "sd -q -n 1 --http {port}/a --http {port}/b --http-header 'Cookie: c'"
    ))
    .success()
    .stderr("");
    sh(&format!(
        "sd -q -n 1 --http {port} --http-body x --http-body a"
    ))
    .success()
    .stderr("");
}

#[test]
fn a_long_number_is_compared_to_its_last_digit() {
    let port = web(&[reply("200", r#"{"n": 100000000000000000001}"#)]).port;
    let check = |n| {
        sh(&format!(
            "sd -n 1 --http localhost:{port} --http-json n={n}"
        ))
    };
    check("100000000000000000001").success();
    check("100000000000000000002")
        .code(1)
        .stderr(contains("n is 100000000000000000001"));
}
