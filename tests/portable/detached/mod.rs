//! Services across commands: `--detach`, `--stop`, `--status`, `--logs`, `--supervise` and `--free-port`.

mod detach;
mod free_port;
mod logs;
mod stop;
mod supervise;

use std::ops::Deref;

use crate::fixture::*;

/// A fixture that stops what its test has detached.
///
/// `up NAME [OPTION...]` detaches the helper's `service`, which notes its ID in `pids` and `NAME.pid`.
pub struct Stack(Fixture);

impl Stack {
    pub fn new() -> Self {
        Self(Fixture::new())
    }

    /// Makes a service that is running crash, and waits until that is known.
    fn crash(&self, name: &str) {
        let marker = format!("{name}.crash");
        self.write(&marker, "");
        until("the crash", || {
            let status = self.sh(&format!("sd --status {name} 2>&1"));
            !status.status().success() && status.text().contains("crashed")
        });
        std::fs::remove_file(self.path(marker)).unwrap();
    }

    fn await_end(&self) {
        until("the end of all services", || !self.any_alive("pids"));
    }
}

impl Deref for Stack {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.0
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.sh("sd --stop").status();
    }
}
