//! A folder, and shell scripts that run in it with the binary on their PATH as `sd`.
//!
//! Every script has a session of its own, so that no signal can stray. A test that must not depend on the
//! schedule sets a delay of an hour: if it ends at all, something other than the schedule ended it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, kill, killpg};
use nix::unistd::Pid;
pub use predicates::prelude::*;
pub use predicates::str::contains;
pub use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::ended::Assert;

/// The static binary, if `STATIC_BINARY` asks for it to be tested in place of Cargo's build.
pub fn static_binary() -> Option<String> {
    let path = std::env::var_os("STATIC_BINARY")?;
    let path = fs::canonicalize(&path)
        .unwrap_or_else(|error| panic!("STATIC_BINARY is {path:?}: {error}"));
    Some(path.display().to_string())
}

/// The path of the binary under test.
pub fn binary() -> String {
    static_binary().unwrap_or_else(|| env!("CARGO_BIN_EXE_smartdelay").into())
}

/// Polls for a marker. The limit only turns a hang into a failure.
pub fn until(what: &str, mut done: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < limit, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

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

pub struct Fixture {
    root: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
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

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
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

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        File::options()
            .append(true)
            .create(true)
            .open(self.path(name))
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into()
    }

    pub fn lines(&self, name: &str) -> usize {
        self.read(name).lines().count()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn await_file(&self, name: &str) {
        until(name, || self.exists(name));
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
        let logs = tempfile::tempdir_in(&self.root).unwrap().keep();
        let log = |name| {
            File::options()
                .append(true)
                .create(true)
                .open(logs.join(name))
                .unwrap()
        };
        let mut bash = self.command("bash");
        // Given a socket for stdin, bash would read its start-up files.
        let child = bash
            .args(["--norc", "-c", script])
            .stdin(stdin)
            .stdout(log("out"))
            .stderr(log("err"))
            .spawn()
            .unwrap();
        Running {
            child,
            logs,
            script: script.into(),
        }
    }

    /// Starts a wait that only a sign can end, and returns once its first attempt has failed.
    pub fn waiting(&self, checks: &str) -> Running {
        let running = self.start(&format!("exec sd -t 0 -d 1h {checks}"));
        running.await_stderr("waiting");
        running
    }

    pub fn sh(&self, script: &str) -> Assert {
        self.start(script).finish()
    }

    /// Runs `sd` with `arguments`, and gives its JSON report.
    pub fn report(&self, arguments: &str) -> Value {
        let status = self
            .sh(&format!("sd --report report.json {arguments}"))
            .status();
        let report = self.json("report.json");
        assert_eq!(report["exit_code"], status.code().unwrap());
        report
    }
}

/// A script in a fresh folder.
pub fn sh(script: &str) -> Assert {
    Fixture::new().sh(script)
}

/// Asserts a usage error that says `cause`, and that nothing ran. `ran` is a command that would show.
pub fn assert_refused(script: &str, cause: &str) {
    let fixture = Fixture::new();
    fixture.program("ran", "touch ran");
    fixture
        .sh(script)
        .code(125)
        .stdout("")
        .stderr(contains(cause));
    assert!(!fixture.exists("ran"), "{script}");
}

/// One field of each attempt in a report's history.
pub fn history(report: &Value, field: &str) -> Value {
    report["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt[field].clone())
        .collect()
}

pub struct Running {
    child: Child,
    logs: PathBuf,
    script: String,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.join("err")).unwrap()).into()
    }

    pub fn await_stderr(&self, text: &str) {
        until(&format!("'{text}' from {}", self.script), || {
            self.stderr().contains(text)
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What the script left running lasts until `self` is dropped.
    pub fn finish(&mut self) -> Assert {
        until(&format!("the end of {}", self.script), || {
            !self.is_running()
        });
        let [stdout, stderr] = ["out", "err"].map(|name| fs::read(self.logs.join(name)).unwrap());
        let status = self.child.wait().unwrap();
        Assert::new(
            Output {
                status,
                stdout,
                stderr,
            },
            &self.script,
        )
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
        if std::thread::panicking() {
            crate::post_mortem::print(&self.script, &self.logs);
        }
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
