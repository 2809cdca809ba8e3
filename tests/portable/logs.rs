//! `--log`.

use crate::fixture::*;

const SAMPLE: &str = include_str!("../data/server.log");

#[test]
fn the_sample_matches_however_it_was_saved() {
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 5] = [
        SAMPLE.into(),
        format!("\u{FEFF}{}", SAMPLE.replace('\n', "\r\n")).into(),
        utf16(format!("\u{FEFF}{}", SAMPLE.replace('\n', "\r\n"))),
        SAMPLE.replace("INFO", "\x1b[32mINFO\x1b[0m").into(),
        SAMPLE.chars().map(|latin1| latin1 as u8).collect(),
    ];
    for variant in variants {
        let fixture = Fixture::new();
        fixture.write("log", variant);
        fixture
            .sh(r"sd -n 1 --log log 'INFO listening on port \d+$' --log log '^2026.*starting'")
            .success();
        fixture.sh("sd -n 1 --log log '^ready'").code(1);
    }
}

#[test]
fn the_first_matching_line_decides() {
    let wait = |lines: &str| {
        sh(&format!(
            "helper print '{lines}' >log; sd -d 1h --log log ready --stop-match FATAL -- echo ran"
        ))
    };
    wait("ready\nFATAL\n").success();
    wait("FATAL: no disk\nready\n")
        .code(1)
        .stdout("")
        .stderr(contains("log log: fatal line: FATAL: no disk"));
    wait("ready for a FATAL end\n").code(1);

    let fixture = Fixture::new();
    let mut run = fixture.waiting("--log log ready --stop-match FATAL -f never");
    fixture.append("log", "FATAL\n");
    run.finish()
        .code(1)
        .stderr(contains("stopped after 2 attempts"));
}

#[test]
fn a_fatal_line_exits_1_whatever_the_other_checks_say() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("--any --log log ready --stop-match FATAL -c 'exit 7'");
    fixture.append("log", "FATAL\n");
    run.finish().code(1);
    sh("echo FATAL >log; sd --any --stable 1h --log log ready --stop-match FATAL -f .").code(1);
}

#[test]
fn a_line_is_noticed_however_it_comes() {
    let noticed = |setup, change| assert_noticed(setup, "--log log '^ready$'", change);
    noticed("true", "echo ready >log");
    noticed("helper print 'x\nrea' >log", "echo dy >>log");
    noticed("helper print ready >log", "echo >>log");
    noticed("helper seq 1000 >log", "echo ready >log");
    noticed("helper seq 1000 >log", "mv log log.1 + write log ready");
    assert_noticed(
        "true",
        "--log log 'Password:'",
        "helper print Password: >log",
    );
}

#[test]
fn a_log_that_its_writer_holds_open_is_read_and_can_still_be_rotated() {
    let fixture = Fixture::new();
    let writer = fixture.start("helper hold log + append log one + warn holding + sleep 1000");
    writer.await_stderr("holding");
    let mut run = fixture.waiting("--log log 'one|two' --match-count 2");
    run.await_stderr("1 of 2 matching lines");
    fixture.sh("mv log log.1 + rm log.1 + write log two + append log two");
    run.finish().success();
}

#[test]
fn where_old_lines_are_skipped_the_reason_speaks_of_new_ones() {
    for options in ["--fresh", "--start true"] {
        sh(&format!(
            "echo ready >log; sd -n 1 {options} --log log ready -- true"
        ))
        .code(1)
        .stderr(contains("log log: no new matching line"));
    }
}

#[test]
fn a_fatal_line_just_before_a_rotation_is_not_missed() {
    let fixture = Fixture::new();
    fixture.write("log", "starting\n");
    let mut run = fixture.waiting("--log log ready --stop-match FATAL");
    fixture.sh("helper append log FATAL + mv log log.1 + write log ready");
    run.finish().code(1).stderr(contains("fatal line"));
}

#[test]
fn fresh_ignores_yesterdays_lines() {
    let yesterday = "helper write log ready + date log 1000000000";
    assert_noticed(yesterday, "--fresh --log log ready", "echo ready >>log");
    assert_noticed(
        yesterday,
        "--fresh --log log ready",
        "helper write new ready + mv new log",
    );
}
