//! `--stall`, with output that takes its time.

use crate::fixture::*;

#[test]
fn output_on_either_stream_puts_the_stall_off() {
    sh("sd -n 1 --stall 2s -c 'for i in 1 2 3 4 5 6; do sleep 0.5; echo >&$((i % 2 + 1)); done'")
        .success();
}

#[test]
fn waiting_for_a_slow_reader_is_no_stall() {
    sh("set -o pipefail; sd -n 1 --stall 1s seq 200000 | { sleep 2.5; wc -l; }")
        .stdout("200000\n")
        .stderr(contains("succeeded"));
}
