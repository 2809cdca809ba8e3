//! A folder like a reader's project, with stand-ins for the programs and servers that examples use.

use super::page::{Example, assert_as_shown};
use crate::fixture::*;
use crate::server::Port;
use crate::web::reply;

pub struct Project {
    pub fixture: Fixture,
}

impl Project {
    /// Its commands note in `calls` that they ran.
    pub fn new() -> Self {
        let project = Self {
            fixture: Fixture::new(),
        };
        for name in ["run-tests", "migrate", "cmd"] {
            project.program(name, &format!("echo {name} >>calls"));
        }
        for name in ["server", "api"] {
            let script = format!(
                "echo $$ >>pids; touch {name}.started; echo listening on port 8080; exec sleep 1000"
            );
            project.program(name, &script);
        }
        project
    }

    /// Makes a shell script that runs both as `name` and as `./name`.
    pub fn program(&self, name: &str, script: &str) {
        self.fixture.program(name, script);
        self.fixture
            .sh(&format!("ln -sf ../bin/{name} ."))
            .success();
    }

    /// Points the addresses in `script` at web servers of ours.
    pub fn localise(&self, script: &str) -> String {
        let mut local = script.replace("db:", "localhost:");
        // Marked first, since a port of ours may contain the digits of one that is still to be replaced.
        let servers = [("8080", "server"), ("3000", "api"), ("5432", "db")];
        for (number, name) in servers {
            local = local.replace(number, &format!("<{name}>"));
        }
        for (_, name) in servers {
            let mark = format!("<{name}>");
            if local.contains(&mark) {
                let port = self.serve(name, script.contains("--start"));
                local = local.replace(&mark, &port.to_string());
            }
        }
        local
    }

    /// A server that an example starts must not answer until then.
    fn serve(&self, name: &str, is_started_by_example: bool) -> u16 {
        let port = Port::closed();
        let number = port.number;
        let replies = [reply("200", r#"{"status": "UP"}"#)];
        if !is_started_by_example {
            return port.serve_http(&replies).port;
        }
        let folder = self.fixture.path("");
        let started = folder.join(format!("{name}.started"));
        std::thread::spawn(move || {
            until("the server's start", || {
                started.exists() || !folder.exists()
            });
            port.serve_http(&replies);
        });
        number
    }

    /// Runs `script` as a CI step does, and asserts that it leaves no service behind.
    pub fn run(&self, script: &str) -> Assert {
        let mut running = self
            .fixture
            .start(&format!("set -e\n{}", self.localise(script)));
        let assert = running.finish();
        assert!(!self.fixture.exists("pids") || !self.fixture.any_alive("pids"));
        assert
    }

    /// Runs `example`, and asserts that it prints what its page shows.
    pub fn run_as_shown(&self, example: &Example) -> Assert {
        let assert = self.run(&format!("exec 2>&1\n{}", example.script));
        assert_as_shown(example, &assert.get_output().stdout);
        assert
    }

    pub fn calls(&self) -> Vec<String> {
        self.fixture.read("calls").lines().map(Into::into).collect()
    }
}
