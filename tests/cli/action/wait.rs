//! A wait, and a server that lasts as long as the step.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_wait_alone_takes_a_target_from_each_line() {
    let job = Job::new();
    job.fixture.write("here", "");
    let [here, absent] =
        ["here", "absent"].map(|name| job.fixture.path(name).display().to_string());
    let targets = format!("file://{here}\n\n  file://{absent}  \n");
    job.step(&[("for", &targets), ("wait-timeout", "100ms")])
        .code(124);
    assert_eq!(job.rows(), [format!("{here}, {absent}, 1, 1, 0")]);
}

#[test]
fn the_script_never_runs_after_a_failed_wait() {
    let job = Job::new();
    job.step(&[
        ("run", "touch ran"),
        ("wait-options", "--file absent"),
        ("wait-timeout", "100ms"),
    ])
    .code(124);
    assert!(!job.fixture.exists("ran"));
    assert_eq!(job.outputs(), "outcome=timeout attempts= exit-code=124");
}

#[test]
fn after_a_wait_the_script_runs_once_and_its_failure_shows() {
    let job = Job::new();
    job.step(&[
        ("run", "exit 3"),
        ("wait-options", "--file ."),
        ("name", "db"),
    ])
    .code(3);
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=1 exit-code=3");
    assert_eq!(job.rows(), ["db (wait), 1, 0, 0", "db, 1, 1, 0"]);
}

#[test]
fn one_server_lasts_through_all_attempts_and_is_then_stopped() {
    let job = Job::new();
    let run = "kill -0 $(cat server)\ntest $SMARTDELAY_ATTEMPT = 2";
    let mut step = job.start(&[
        SERVER[0],
        SERVER[1],
        ("run", run),
        ("attempts", "3"),
        ("name", "e2e"),
    ]);
    step.finish().success();
    assert_eq!(job.outputs(), "outcome=success attempts=2 exit-code=0");
    assert!(job.fixture.lines("server") == 1 && !job.fixture.any_alive("server"));
    assert!(job.rows()[0].starts_with("e2e (with server), 1, 0"));
}

#[test]
fn a_cancelled_step_stops_all_that_it_started_and_gets_its_table() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let job = Job::new();
        let run = "trap 'touch cleaned' EXIT\nsleep 1000 & echo $! >child\necho $PPID >parent\ntouch ready\nwait";
        let mut step = job.start(&[SERVER[0], SERVER[1], ("run", run), ("name", "e2e")]);
        job.fixture.await_file("ready");
        job.fixture.await_sentinel();
        step.signal(signal);
        step.finish().code(143);
        assert!(job.fixture.exists("cleaned"));
        assert!(!job.fixture.any_alive("child") && !job.fixture.any_alive("server"));
        assert_eq!(
            job.outputs(),
            "outcome=interrupted attempts=1 exit-code=143"
        );
        assert_eq!(job.rows()[1], "e2e, 1, 1, 0");
    }
}

#[test]
fn a_crash_that_stops_the_script_is_the_steps_outcome() {
    let job = Job::new();
    let options = ("wait-options", "--says up --on-crash fail");
    job.step(&[
        SERVER[0],
        options,
        ("run", "kill $(cat server); sleep 1000"),
    ])
    .code(1);
    assert_eq!(job.outputs(), "outcome=stopped attempts=1 exit-code=1");
}

#[test]
fn on_windows_sh_runs_the_server_from_a_file() {
    let job = Job::with_setup("RUNNER_OS=Windows");
    let start = "echo \"$0\" >ran-from\necho up\nexec sleep 1000";
    job.step(&[
        ("start", start),
        SERVER[1],
        ("run", r#"cat "$(cat ran-from)""#),
    ])
    .success()
    .stdout(format!("{start}\n"));
}
