//! A folder for a test, and a script that runs in it.
//!
//! Each suite's own `fixture` says how a script is run: it adds `Fixture::new`, `sh` and `start_smartdelay`, and
//! the stop of a `Running` that is dropped.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Output};
use std::time::{Duration, Instant};

pub use predicates::prelude::*;
pub use predicates::str::contains;
pub use serde_json::{Value, json};
use tempfile::TempDir;

pub use super::ended::Assert;

/// A packaged binary, if `STATIC_BINARY` asks for it to be tested in place of Cargo's build.
pub fn static_binary() -> Option<String> {
    let path = std::env::var("STATIC_BINARY").ok()?;
    assert!(
        Path::new(&path).is_file(),
        "STATIC_BINARY is {path:?}, which is no file"
    );
    Some(absolute(&path))
}

/// The path of the binary under test.
pub fn binary() -> String {
    static_binary().unwrap_or_else(|| absolute(env!("CARGO_BIN_EXE_smartdelay")))
}

/// Under Wine, even a path that Cargo gives still lacks its drive.
pub fn absolute(path: &str) -> String {
    std::path::absolute(path).unwrap().display().to_string()
}

/// Polls for a marker. The limit only turns a hang into a failure.
pub fn until(what: &str, mut done: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < limit, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Fixture {
    /// Scripts run in its subfolder `work`.
    pub root: TempDir,
}

impl Fixture {
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        append_to(&self.path(name))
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

    pub fn new_logs(&self) -> Logs {
        Logs(tempfile::tempdir_in(&self.root).unwrap().keep())
    }

    /// Starts a wait that only a sign can end, and returns once its first attempt has failed.
    pub fn waiting(&self, checks: &str) -> Running {
        let running = self.start_smartdelay(&format!("-t 0 -d 1h {checks}"));
        running.await_stderr("waiting");
        running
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

    /// Asserts a usage error that says `cause`, and that the file `ran` was not made.
    pub fn assert_refuses(&self, script: &str, cause: &str) {
        self.sh(script).code(125).stdout("").stderr(contains(cause));
        assert!(!self.exists("ran"), "{script}");
    }
}

pub fn append_to(path: &Path) -> File {
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap()
}

/// A script in a fresh folder.
pub fn sh(script: &str) -> Assert {
    Fixture::new().sh(script)
}

/// Asserts that `checks` do not pass after `setup`, and that an event tells when `change` makes them.
pub fn assert_noticed(setup: &str, checks: &str, change: &str) {
    let fixture = Fixture::new();
    fixture.sh(setup).success();
    let mut run = fixture.waiting(checks);
    fixture.sh(change).success();
    run.finish().success();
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

/// The folder in which a script's stdout is the file `out`, and its stderr `err`.
#[derive(Clone)]
pub struct Logs(PathBuf);

impl Logs {
    pub fn open(&self, name: &str) -> File {
        append_to(&self.0.join(name))
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }
}

pub struct Running {
    pub child: Child,
    pub logs: Logs,
    pub script: String,
}

impl Running {
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.logs.read("err")).into()
    }

    pub fn await_stderr(&self, text: &str) {
        until(&format!("'{text}' from {}", self.script), || {
            self.stderr().contains(text)
        });
    }

    /// For the suite's `Drop`, before it stops the script.
    pub fn explain_a_failure(&self) {
        if std::thread::panicking() {
            super::post_mortem::print(&self.script, &self.logs.0);
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What the script left running lasts until `self` is dropped.
    pub fn finish(&mut self) -> Assert {
        until(&format!("the end of {}", self.script), || {
            !self.is_running()
        });
        let [stdout, stderr] = ["out", "err"].map(|name| self.logs.read(name));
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
}
