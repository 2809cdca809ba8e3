//! `--backpressure`. A busy machine only makes attempts slower, so delays are held against the
//! times in the same report.

use crate::fixture::*;

#[test]
fn a_delay_is_at_most_a_quarter_of_the_timeout() {
    let fixture = Fixture::new();
    let run = fixture.start("exec sd --backpressure --jitter 0 -t 20s -c 'sleep 1; exit 1'");
    run.await_stderr("attempt 1 failed: sh: exit 1; next in 5.00s");
}
