//! A folder, and shell scripts that run in it with the binary on their PATH as `sd`.
//!
//! Every script has a session of its own, so that no signal can stray. A test that must not depend on the
//! schedule sets a delay of an hour: if it ends at all, something other than the schedule ended it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, kill, killpg};
use nix::unistd::Pid;

pub use crate::support::fixture::*;
use crate::support::watchdog::watch_this_test;

/// Whether `probe` succeeds here. If not, the test says that it skipped, or fails where none may be skipped.
pub fn available(what: &str, probe: &str) -> bool {
    let found = Fixture::new().sh(probe).status().success();
    if !found {
        assert!(
            std::env::var_os("NO_SKIPPED_TESTS").is_none(),
            "this test needs {what}"
        );
        // Past the harness, which shows nothing from a test that passes.
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "skipped {name}: it needs {what}");
    }
    found
}

impl Fixture {
    pub fn new() -> Self {
        watch_this_test();
        // Short, for the sake of sockets, and open to tests that change their user.
        let root = tempfile::Builder::new()
            .prefix("sd")
            .tempdir_in("/tmp")
            .unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let (bin, work) = (root.path().join("bin"), root.path().join("work"));
        [&bin, &work]
            .into_iter()
            .try_for_each(fs::create_dir)
            .unwrap();
        ["sd", "smartdelay"]
            .into_iter()
            .try_for_each(|name| symlink(binary(), bin.join(name)))
            .unwrap();
        let fixture = Self { root };
        fixture.program("await", "until [ -e \"$1\" ]; do sleep 0.01; done");
        fixture
    }

    /// Until the smartdelay whose ID is in the file `parent` has a sentinel, its command gets a
    /// signal to the whole group or tree twice.
    pub fn await_sentinel(&self) {
        // It must be asleep: a bash that is still starting shows the same line, and would ignore QUIT.
        let is_there =
            "ps -o state=,args= --ppid $(cat parent) | grep -qE '^S (.*read line|/bin/cat)'";
        self.sh(&format!("until {is_there}; do sleep 0.01; done"))
            .success();
    }

    /// Puts a shell script on the PATH.
    pub fn program(&self, name: &str, script: &str) {
        // Written by another process: one of our threads could fork while we had it open, and make it busy.
        let path = self.root.path().join("bin").join(name);
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
        assert!(
            Command::new("sh")
                .args(["-c", write])
                .arg(path)
                .arg(script)
                .status()
                .unwrap()
                .success()
        );
    }

    /// Whether any of the processes whose IDs are in the file is still there.
    pub fn any_alive(&self, name: &str) -> bool {
        let pids = self.read(name);
        assert!(!pids.is_empty(), "no process wrote to {name}");
        pids.lines()
            .any(|pid| kill(Pid::from_raw(pid.parse().unwrap()), None).is_ok())
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}/bin:{}",
            self.root.path().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path(""));
        let detach = || {
            // Whatever runs the tests may have these ignored.
            for signal in [
                Signal::SIGINT,
                Signal::SIGQUIT,
                Signal::SIGHUP,
                Signal::SIGTSTP,
            ] {
                unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }?;
            }
            Ok(nix::unistd::setsid().map(drop)?)
        };
        unsafe { command.pre_exec(detach) };
        command
    }

    pub fn start(&self, script: &str) -> Running {
        self.start_with(script, Stdio::null())
    }

    pub fn start_with(&self, script: &str, stdin: impl Into<Stdio>) -> Running {
        let logs = self.new_logs();
        let mut bash = self.command("bash");
        // Given a socket for stdin, bash would read its start-up files.
        let child = bash
            .args(["--norc", "-c", script])
            .stdin(stdin)
            .stdout(logs.open("out"))
            .stderr(logs.open("err"))
            .spawn()
            .unwrap();
        Running {
            child,
            logs,
            script: script.into(),
        }
    }

    /// Starts smartdelay itself, so that a signal reaches it and no shell.
    pub fn start_smartdelay(&self, arguments: &str) -> Running {
        self.start(&format!("exec sd {arguments}"))
    }

    pub fn sh(&self, script: &str) -> Assert {
        self.start(script).finish()
    }
}

/// Asserts a usage error that says `cause`, and that nothing ran. `ran` is a command that would show.
pub fn assert_refused(script: &str, cause: &str) {
    let fixture = Fixture::new();
    fixture.program("ran", "touch ran");
    fixture.assert_refuses(script, cause);
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn finish_by(&mut self, signal: Signal) -> Assert {
        let assert = self.finish();
        let died_of = std::os::unix::process::ExitStatusExt::signal(&assert.status());
        assert_eq!(died_of, Some(signal as i32), "{assert}");
        assert
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.explain_a_failure();
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
