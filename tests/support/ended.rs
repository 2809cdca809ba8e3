//! How a script ended. No test can leave that unexamined, so none passes on a crash.

use std::cell::Cell;
use std::fmt;
use std::process::{ExitStatus, Output};

use assert_cmd::assert::{IntoCodePredicate, IntoOutputPredicate, OutputAssertExt};
use predicates::Predicate;

/// Unless the test asserts another status or reads it, the script must have succeeded.
pub struct Assert {
    output: Output,
    script: String,
    is_status_examined: Cell<bool>,
}

impl Assert {
    /// Fails if the script shows a panic, which its own status may hide.
    #[track_caller]
    pub fn new(output: Output, script: &str) -> Self {
        let ended = Self {
            output,
            script: script.into(),
            is_status_examined: Cell::new(false),
        };
        for stream in [&ended.output.stdout, &ended.output.stderr] {
            assert!(
                !String::from_utf8_lossy(stream).contains(" panicked at "),
                "{ended}"
            );
        }
        ended
    }

    fn assert(&self) -> assert_cmd::assert::Assert {
        self.output
            .clone()
            .assert()
            .append_context("script", self.script.clone())
    }

    pub fn status(&self) -> ExitStatus {
        self.is_status_examined.set(true);
        self.output.status
    }

    pub fn get_output(&self) -> &Output {
        &self.output
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    #[track_caller]
    pub fn code<P: Predicate<i32>>(self, expected: impl IntoCodePredicate<P>) -> Self {
        self.is_status_examined.set(true);
        self.assert().code(expected);
        self
    }

    #[track_caller]
    pub fn stdout<P: Predicate<[u8]>>(self, expected: impl IntoOutputPredicate<P>) -> Self {
        self.assert().stdout(expected);
        self
    }

    #[track_caller]
    pub fn stderr<P: Predicate<[u8]>>(self, expected: impl IntoOutputPredicate<P>) -> Self {
        self.assert().stderr(expected);
        self
    }
}

impl Drop for Assert {
    fn drop(&mut self) {
        let is_fine = self.is_status_examined.get() || self.output.status.success();
        assert!(
            is_fine || std::thread::panicking(),
            "the test does not assert this status:\n{self}"
        );
    }
}

impl fmt::Display for Assert {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.assert().fmt(out)
    }
}
