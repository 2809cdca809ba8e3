//! The GitHub action's entry point, called as step.sh calls it. The helper stands in for `bash` and `sh`.
//! tests/cli/action/ has the whole step, with real shells.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::process::Stdio;

use tempfile::TempDir;

use crate::fixture::*;

struct Job {
    fixture: Fixture,
    programs: TempDir,
}

impl Job {
    fn new() -> Self {
        let programs = tempfile::tempdir_in(absolute(env!("CARGO_TARGET_TMPDIR"))).unwrap();
        for name in ["bash", "sh", "helper"] {
            let link = programs.path().join(format!("{name}{EXE_SUFFIX}"));
            fs::hard_link(env!("CARGO_BIN_EXE_test-helper"), link).unwrap();
        }
        let fixture = Fixture::new();
        fs::create_dir(fixture.path("runner temp")).unwrap();
        Self { fixture, programs }
    }

    /// As a runner does, this reads the step's output through pipes, until they are closed.
    fn step(&self, inputs: &[(&str, &str)]) -> Assert {
        self.fixture.write("outputs", "");
        let variable = |&(name, value)| (format!("SMARTDELAY_INPUT_{name}"), value);
        let mut command = self.fixture.command("sd");
        command
            .arg("--github-action")
            .envs([("SUMMARY", "true")].iter().chain(inputs).map(variable))
            .env("PATH", self.programs.path())
            .env("RUNNER_OS", if cfg!(windows) { "Windows" } else { "Linux" })
            .env("RUNNER_TEMP", self.fixture.path("runner temp"))
            .env("GITHUB_WORKSPACE", self.fixture.folder())
            .env("GITHUB_OUTPUT", self.fixture.path("outputs"))
            .env("GITHUB_STEP_SUMMARY", self.fixture.path("summary"))
            .stdin(Stdio::null());
        let step = std::thread::spawn(move || command.output().unwrap());
        until("the end of the step and its pipes", || step.is_finished());
        Assert::new(step.join().unwrap(), &format!("{inputs:?}"))
    }

    fn start_server(&self) {
        let start = ("START", "helper service api\n");
        self.step(&[start, ("WAIT_OPTIONS", "--says ready"), ("NAME", "api")])
            .success();
    }

    fn outputs(&self) -> String {
        self.fixture.read("outputs").trim().replace('\n', " ")
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.fixture.sh("sd --stop").status();
    }
}

#[test]
fn a_script_is_retried_beside_its_server_and_gets_outputs_and_a_table() {
    let job = Job::new();
    job.step(&[
        ("NAME", "e2e"),
        ("START", "helper service api"),
        ("WAIT_OPTIONS", "--says 'api\\sready'"),
        ("RUN", "helper echo try @SMARTDELAY_INPUT_RUN + exit 1 7"),
        ("ATTEMPTS", "2"),
    ])
    .code(7)
    .stdout("try \ntry \n");
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=2 exit-code=7");
    assert!(
        job.fixture
            .read("summary")
            .contains("| e2e (with server) |")
    );
    assert!(!job.fixture.any_alive("pids"));
}

#[test]
fn a_script_follows_a_wait_for_a_path_of_this_system() {
    let job = Job::new();
    let options = format!("--file '{}'", job.fixture.path("runner temp").display());
    job.step(&[("WAIT_OPTIONS", &options), ("RUN", "helper pass-on 1")])
        .success();
    assert_eq!(job.outputs(), "outcome=success attempts=1 exit-code=0");
}

#[test]
fn a_server_outlives_its_step_until_another_stops_it() {
    let job = Job::new();
    job.start_server();
    assert!(job.fixture.any_alive("pids"));
    job.step(&[("STOP", "true")]).success();
    assert!(!job.fixture.any_alive("pids"));
}

#[test]
fn a_second_step_with_the_same_server_starts_nothing() {
    let job = Job::new();
    job.start_server();
    job.start_server();
    assert_eq!(job.fixture.lines("pids"), 1);
}

#[test]
fn a_crash_fails_the_step_that_stops_the_server() {
    let job = Job::new();
    job.start_server();
    job.fixture.write("api.crash", "");
    until("the crash", || {
        !job.fixture.sh("sd --status api").status().success()
    });
    job.step(&[("STOP", "api")])
        .code(1)
        .stderr(contains("api is in trouble"));
    assert_eq!(job.outputs(), "outcome=stopped attempts= exit-code=1");
}
