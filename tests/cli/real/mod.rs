//! `--for` against real servers, each on loopback and in a folder of its own.
//!
//! Debian's are found where its packages put them. `.ci/install` puts the others in `target/servers`.

mod amqp;
mod clients;
mod dns;
mod example;
mod grpc;
mod help;
mod libpq;
mod lines;
mod mongodb;
mod mysql;
mod nats;
mod pg_isready;
mod postgres;
mod query;
mod redis;
mod services;
mod stack;
mod windows;

use std::io::PipeWriter;

use crate::certificates;
use crate::fixture::*;
use crate::server::Port;

const INSTALLED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/servers");

/// Runs a server that refuses to be root.
const UNPRIVILEGED: &str =
    "$([ $(id -u) != 0 ] || echo setpriv --reuid 65534 --regid 65534 --clear-groups)";

/// Scripts that run beside a server find free ports in `$P` to `$S`, and `certificates::make`'s files.
pub struct Server {
    /// The server is stopped when this closes, even if it is a static that is never dropped.
    lifeline: Option<PipeWriter>,
    running: Running,
    settings: String,
    _ports: [Port; 4],
    pub fixture: Fixture,
}

impl Server {
    /// `script` starts the server in the background. It is stopped with `signal`.
    fn start(script: &str, signal: &str) -> Self {
        let fixture = Fixture::new();
        certificates::make(&fixture);
        let ports = [(); 4].map(|()| Port::reserved());
        let [p, q, r, s] = ports.each_ref().map(|port| port.number);
        let settings = format!(
            "P={p} Q={q} R={r} S={s}; PATH=$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -n 1):$PATH:/usr/sbin"
        );
        let (closed, lifeline) = std::io::pipe().unwrap();
        let whole = format!(
            r#"{settings}; set -m; chmod 777 .; exec >>log 2>&1
{script}
cat >/dev/null
for job in $(jobs -p); do kill -{signal} -- -$job; done
wait; rm -rf "${{PWD%/work}}""#
        );
        Self {
            lifeline: Some(lifeline),
            running: fixture.start_with(&whole, closed),
            settings,
            _ports: ports,
            fixture,
        }
    }

    fn once_it_says(self, text: &str) -> Self {
        self.await_log(text);
        self
    }

    fn await_log(&self, text: &str) {
        until(
            &format!("'{text}' in {}", self.fixture.path("log").display()),
            || self.fixture.read("log").contains(text),
        );
    }

    fn begin(&self, script: &str) -> Running {
        self.fixture.start(&format!("{}; {script}", self.settings))
    }

    fn sh(&self, script: &str) -> Assert {
        self.begin(script).finish()
    }

    /// One try of a target, which may be followed by options.
    fn try_once(&self, arguments: &str) -> Assert {
        self.sh(&format!("sd -n 1 -T 0 --for {arguments}"))
    }

    fn assert_ready(&self, arguments: &str) {
        self.try_once(arguments).success();
    }

    fn assert_waits(&self, arguments: &str, reason: &str) {
        self.try_once(arguments).code(1).stderr(contains(reason));
    }

    /// Makes `count` probes that succeed.
    fn probe_often(&self, count: u32, arguments: &str) {
        self.sh(&format!(
            "sd -n {count} -T 0 -s fixed -d 1us --invert --for {arguments} 2>&1 | tail -n 1"
        ))
        .stdout(contains(format!("after {count} attempts")).and(contains("is ready")));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.fixture.read("log"));
        }
        self.lifeline = None;
        until("the server to stop", || !self.running.is_running());
    }
}

/// Asserts that no process has the fixture's folder as its own any more.
fn assert_nothing_runs_in(fixture: &Fixture) {
    let folder = fixture.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let is_there = |process: &std::fs::DirEntry| {
        process
            .path()
            .join("cwd")
            .read_link()
            .is_ok_and(|cwd| cwd.starts_with(&folder))
    };
    let left: Vec<_> = processes
        .filter(is_there)
        .map(|process| process.path())
        .collect();
    assert!(left.is_empty(), "{left:?}");
}

/// Whether a server, and the tool that makes its certificates, are here.
fn installed(what: &str, program: &str) -> bool {
    available(what, &format!("ls {program}")) && certificates::can_be_made()
}
