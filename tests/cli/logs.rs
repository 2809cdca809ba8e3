//! `--log`.

use crate::files::assert_noticed;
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
fn a_line_is_noticed_however_it_comes() {
    let noticed = |setup, change| assert_noticed(setup, "--log log '^ready$'", change);
    noticed(":", "echo ready >log");
    noticed("printf 'x\\nrea' >log", "echo dy >>log");
    noticed("printf ready >log", "echo >>log");
    noticed("seq 1000 >log", "echo ready >log");
    noticed("seq 3 >log", "{ echo ready; seq 1000; } 1<>log");
    noticed("seq 1000 >log", "mv log log.1; echo ready >log");
    noticed(
        "seq 1000 >log",
        "exec >>log; mv log log.1; echo ready; touch log",
    );
    assert_noticed(":", "--log log 'Password:'", "printf Password: >log");
}

#[test]
fn fresh_ignores_yesterdays_lines() {
    let yesterday = "echo ready >log; touch -d yesterday log";
    assert_noticed(yesterday, "--fresh --log log ready", "echo ready >>log");
    assert_noticed(
        yesterday,
        "--fresh --log log ready",
        "echo ready >new; mv new log",
    );
    assert_noticed(
        r"printf '\xff\xfer\0\n\0' >log",
        "--fresh --log log ^r$",
        r"printf 'r\0\n\0' >>log",
    );
    let after = |hook: &str| {
        sh(&format!(
            "{yesterday}; sd -n 4 -d 1ms --no-watch --fresh --log log ready --on-retry '[ -e once ] || {hook}; touch once'"
        ))
    };
    after("echo starting >>log").code(1);
    after("touch log").code(1);
    after("{ touch log; sleep 0.05; cat log; }").code(1);
    after("{ sleep 0.05; echo ready >log; }").success();
}

#[test]
fn the_first_matching_line_decides() {
    let wait = |lines: &str| {
        sh(&format!(
            "printf '{lines}' >log; sd -d 1h --log log ready --stop-match FATAL -- echo ran"
        ))
    };
    wait(r"ready\nFATAL\n").success();
    wait(r"FATAL: no disk\nready\n")
        .code(1)
        .stdout("")
        .stderr(contains("log log: fatal line: FATAL: no disk"));
    wait(r"ready for a FATAL end\n").code(1);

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
    sh("echo FATAL >log; sd --any --stable 50ms --log log ready --stop-match FATAL -f .").code(1);
}

#[test]
fn a_fifo_or_a_folder_blocks_nothing() {
    sh("mkfifo log; sd -t 100ms --log log ready").code(124);
    sh("sd --log <(echo ready) ready").success();
    sh("sd -n 1 --log . ready")
        .code(1)
        .stderr(contains("is a directory"));
}

#[test]
fn a_gigabyte_of_lines_or_of_one_line_takes_little_memory() {
    sh("ulimit -d 16384; { yes 'GET /index.html 200' | head -c 1G; echo ready; } >log; sd -n 1 --log log ready").success();
    sh("ulimit -d 16384; truncate -s 1G log; echo ready >>log; sd -n 1 --log log ready").success();
    sh("ulimit -d 16384; sd -t 200ms --log /dev/zero ready")
        .code(124)
        .stderr(contains("not yet read to its end"));
}
