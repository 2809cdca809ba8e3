//! Services across commands: `--detach`, `--stop`, `--status`, `--logs`, `--supervise` and `--free-port`.

mod detach;
mod folder;
mod free_port;
mod logs;
mod protocol;
mod stop;
mod supervise;

use std::ops::Deref;

use crate::fixture::*;

/// A fixture that stops what its test has detached, and has these programs:
///
/// - `service NAME` notes its ID in `pids` and `NAME.pid`, and says "NAME ready". It notes its stop in
///   `order`. Once the file `NAME.crash` is there, it says "NAME is in trouble" and exits 3.
/// - `up NAME [OPTION...]` detaches that.
/// - `gone` waits until no process in `pids` is left.
pub struct Stack(Fixture);

impl Stack {
    pub fn new() -> Self {
        let fixture = Fixture::new();
        fixture.program(
            "service",
            r#"trap 'echo "$1 stopped" >>order; exit' TERM
               echo $$ >>pids; echo $$ >$1.pid; echo "$1 ready"
               until [ -e $1.crash ]; do sleep 0.02; done; echo "$1 is in trouble" >&2; exit 3"#,
        );
        fixture.program(
            "up",
            r#"name=$1; shift; exec sd -q --name $name --start "exec service $name" --says ready --detach "$@""#,
        );
        fixture.program(
            "gone",
            "for pid in $(cat pids); do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.01; done; done",
        );
        Self(fixture)
    }

    /// The process that holds a service, which is the parent of its keeper.
    pub fn holder_of(&self, name: &str) -> String {
        format!("$(ps -o ppid= -p $(ps -o ppid= -p $(cat {name}.pid)))")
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
