//! The file `turns` of `--share`, in the states that tests begin with.

use super::fixture::{Fixture, Running};
use super::web::{reply, web};

pub const IN_LINE: &str = "waiting for a turn";

/// Leaves the file `turns` saying that nothing succeeds.
pub fn failing() -> Fixture {
    let fixture = Fixture::new();
    fixture.sh("sd --share turns -n 1 false").code(1);
    fixture
}

/// Leaves the file `turns` holding all runs for an hour.
pub fn held() -> Fixture {
    let (fixture, web) = (Fixture::new(), web(&[reply("429\nRetry-After: 3600", "")]));
    fixture
        .sh(&format!("sd --share turns -n 1 --http {}", web.port))
        .code(1);
    fixture
}

/// Starts a run that would wait an hour for its turn, and returns once it is in line.
pub fn in_line(fixture: &Fixture, arguments: &str) -> Running {
    let running = fixture.start_smartdelay(&format!("-v --share turns -d 1h {arguments}"));
    running.await_stderr(IN_LINE);
    running
}
