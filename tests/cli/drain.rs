//! A worker that gets TERM, with and without `--drain`.

use nix::sys::signal::Signal::{SIGINT, SIGTERM};

use crate::fixture::*;

/// A job that says that it has begun, and goes on to `rest` once the file `go` is there.
fn worker_in_a_job(fixture: &Fixture, options: &str, rest: &str) -> Running {
    let job = format!("echo $$ >>pids; until [ -e go ]; do sleep 0.01; done; {rest}");
    fixture.write("job", job);
    // A report's own file gets only a moment after a signal, which a busy disk can outlast.
    let run = fixture.start(&format!(
        "exec sd --worker --idle-on 3 --report /dev/fd/3 {options} sh job 3>report"
    ));
    until("the job's start", || fixture.lines("pids") == 1);
    run
}

fn draining(fixture: &Fixture, options: &str, rest: &str) -> Running {
    let run = worker_in_a_job(fixture, &format!("--drain 1h {options}"), rest);
    run.signal(SIGTERM);
    run.await_stderr("draining");
    run
}

#[test]
fn the_job_finishes_undisturbed_and_no_other_starts() {
    let fixture = Fixture::new();
    let mut run = draining(&fixture, "--output clean", "echo sent");
    run.signal(SIGTERM);
    fixture.write("go", "");
    run.finish()
        .success()
        .stdout("sent\n")
        .stderr(contains("1 done"));
    assert_eq!(fixture.lines("pids"), 1);
    assert_eq!(fixture.json("report")["outcome"], "success");
}

#[test]
fn a_resting_worker_exits_0_at_once() {
    let fixture = Fixture::new();
    let mut run = fixture.start("exec sd -v --worker --drain 1h --idle-on 1 -d 1h false");
    run.await_stderr("idle");
    run.signal(SIGTERM);
    run.finish().success();
}

#[test]
fn a_job_that_outlasts_the_time_gets_term() {
    let fixture = Fixture::new();
    fixture.write("go", "");
    let rest = "trap 'touch got-term; exit 1' TERM; touch ready; sleep 1000 & wait";
    let mut run = worker_in_a_job(&fixture, "--drain 100ms -k 1h", rest);
    fixture.await_file("ready");
    run.signal(SIGTERM);
    run.finish_by(SIGTERM)
        .stderr(contains("interrupted by TERM").and(contains("0 done")));
    assert!(fixture.exists("got-term"));
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn an_error_of_the_last_job_is_counted_but_only_a_fatal_one_or_a_death_gives_its_status() {
    for (rest, status) in [
        ("exit 7", 0),
        ("exit 255", 0),
        ("exit 9", 9),
        ("kill -KILL $$", 137),
    ] {
        let fixture = Fixture::new();
        let mut run = draining(&fixture, "--stop-on 9", rest);
        fixture.write("go", "");
        run.finish().code(status).stderr(contains("1 error"));
    }
}

#[test]
fn another_signal_ends_the_drain() {
    let fixture = Fixture::new();
    let mut run = draining(&fixture, "", "");
    run.signal(SIGINT);
    run.finish_by(SIGINT);
    assert!(!fixture.any_alive("pids"));
}

#[test]
fn it_needs_a_worker() {
    assert_refused("sd --drain 1s ran", "--drain needs --worker");
}

#[test]
fn without_it_a_job_that_finishes_after_term_is_counted() {
    for (options, status, work, stdout) in [
        ("", 0, 1, "sent 5"),
        (r"--work-count 'sent (\d+)$'", 0, 5, "sent 5"),
        ("", 7, 0, ""),
    ] {
        let fixture = Fixture::new();
        fixture.write("go", "");
        let rest = format!(
            "trap 'printf \"sent 5\"; exit {status}' TERM; touch ready; while :; do sleep 0.01; done"
        );
        let mut run = worker_in_a_job(&fixture, &format!("-k 1h --output clean {options}"), &rest);
        fixture.await_file("ready");
        run.signal(SIGTERM);
        run.finish_by(SIGTERM)
            .stdout(stdout)
            .stderr(contains(format!(" {work} done")));
        assert_eq!(fixture.json("report")["work"], work);
    }
}

#[test]
fn held_output_waits_for_a_slow_reader() {
    let fixture = Fixture::new();
    fixture.sh("mkfifo out");
    let mut reader = fixture.start("{ await written; sleep 1; wc -c; } <out");
    let mut run = draining(
        &fixture,
        "--output last >out",
        "head -c 300000 /dev/zero; touch written",
    );
    fixture.write("go", "");
    run.finish().success();
    reader.finish().stdout("300000\n");
}

#[test]
fn held_output_waits_for_no_longer_than_the_drain() {
    let fixture = Fixture::new();
    fixture.sh("mkfifo out");
    let options = "-n 1 --drain 100ms --output last 4<>out >out";
    let mut run = worker_in_a_job(&fixture, options, "head -c 300000 /dev/zero");
    fixture.write("go", "");
    fixture.sh("head -c 1 out");
    run.signal(SIGTERM);
    run.finish().code(124);
}

#[test]
fn a_reader_that_has_stalled_does_not_hold_up_the_end() {
    let fixture = Fixture::new();
    let options = "--worker --idle-on 3 --drain 100ms --output clean";
    let job = "head -c 1000000 /dev/zero; touch written";
    let mut run = fixture.start(&format!(
        "mkfifo out; exec sd {options} -c '{job}' 3<>out >out"
    ));
    fixture.await_file("written");
    run.signal(SIGTERM);
    run.finish_by(SIGTERM);
}
