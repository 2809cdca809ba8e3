//! `--log`.

use crate::fixture::*;

#[test]
fn a_line_is_noticed_in_a_log_that_is_overwritten_or_has_been_moved() {
    let noticed = |setup, change| assert_noticed(setup, "--log log '^ready$'", change);
    noticed("seq 3 >log", "{ echo ready; seq 1000; } 1<>log");

    noticed(
        "seq 1000 >log",
        "exec >>log; mv log log.1; echo ready; touch log",
    );
}

#[test]
fn fresh_ignores_yesterdays_lines() {
    let yesterday = "echo ready >log; touch -d yesterday log";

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
