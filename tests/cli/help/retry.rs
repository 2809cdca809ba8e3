//! The examples of retrying.

use super::{example, local_program, with_flaky};
use crate::fixture::*;
use crate::web::{reply, web};

/// npm fails with `code` in its first attempt.
fn install_after(code: &str, line: &str) -> Assert {
    let fixture = Fixture::new();
    let npm =
        format!("[ $SMARTDELAY_ATTEMPT = 2 ] || {{ echo npm error code {code} >&2; exit 1; }}");
    fixture.program("npm", &npm);
    fixture.sh(line)
}

#[test]
fn triage_outlasts_an_outage_and_stops_on_a_404() {
    for line in [example("-h", "--triage"), example("retry", "--triage")] {
        install_after("E503", line).success();
        install_after("E404", line)
            .code(1)
            .stderr(contains("will not pass on a retry"));
    }
}

#[test]
fn a_fetch_gets_five_attempts() {
    let fixture = Fixture::new();
    fixture.program("git", "echo $1 >>calls; exit 128");
    fixture.sh(example("retry", "git fetch")).code(128);
    assert_eq!(fixture.read("calls"), "fetch\n".repeat(5));
}

#[test]
fn the_line_for_cron_is_silent_after_a_success() {
    let fixture = with_flaky("sync");
    let line = example("retry", "--output last");
    fixture.sh(line).success().stdout("").stderr("");
}

#[test]
fn the_line_for_cron_prints_the_last_error_after_a_failure() {
    let fixture = Fixture::new();
    let sync = "echo error $SMARTDELAY_ATTEMPT. >&2; exit 3";
    local_program(&fixture, "sync", sync);
    let line = example("retry", "--output last");
    fixture
        .sh(&format!("export SMARTDELAY_MAX_DELAY=1ms; {line}"))
        .stdout(contains("error 10.").and(contains("error 9.").not()))
        .stdout(contains("gave up after 10 attempts"))
        .stderr("");
}

#[test]
fn half_an_answer_stays_out_of_the_file() {
    if available("curl", "curl --version") {
        let whole = reply("200", "the whole answer");
        let server = web(&[whole.replace(" answer", ""), whole]);
        let fixture = Fixture::new();
        let line = example("retry", "--output clean");
        fixture
            .sh(&format!("URL=localhost:{}; {line}", server.port))
            .success()
            .stderr(contains("after 2 attempts"));
        assert_eq!(fixture.read("out"), "the whole answer");
    }
}

#[test]
fn a_pipeline_is_retried_whichever_part_fails() {
    if available("curl", "curl --version") {
        let server = web(&[reply("503", ""), reply("200", "DOWN"), reply("200", "UP")]);
        let line = example("retry", "--bash");
        sh(&format!("export URL=localhost:{}; {line}", server.port))
            .success()
            .stdout("UP\n");
        assert_eq!(server.requests().len(), 3);
    }
}
