//! A server that one step starts, and a later one stops.

use nix::sys::signal::Signal;

use super::*;

/// Ends the servers that a failed test leaves, as a runner does after a job.
struct Leftovers<'a>(&'a Job);

impl Drop for Leftovers<'_> {
    fn drop(&mut self) {
        self.0.fixture.sh("sd --stop");
    }
}

/// Starts a server that writes its process ID to a file of this `name`.
fn start_server(job: &Job, name: &str) {
    let script = format!("echo $$ >>{name}\necho up\nexec sleep 1000");
    job.step(&[("start", &script), SERVER[1], ("name", name)])
        .success();
}

#[test]
fn a_server_with_no_script_lasts_until_a_step_stops_it() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    start_server(&job, "api");
    assert_eq!(job.outputs(), "outcome=success attempts= exit-code=0");
    assert_eq!(job.rows(), ["api, 1, 0, 0"]);
    job.fixture
        .sh("kill -0 $(cat api) && sd --status api")
        .success();

    job.step(&[("stop", "true")]).success();
    assert_eq!(job.outputs(), "outcome=success attempts= exit-code=0");
    assert!(!job.fixture.any_alive("api"));
}

#[test]
fn the_server_does_not_hold_the_pipe_that_the_runner_reads_to_its_end() {
    let job = Job::with_setup("exec > >(cat; touch closed) 2>&1");
    let _leftovers = Leftovers(&job);
    // The reader is killed when this is dropped.
    let mut step = job.start(&SERVER);
    step.finish().success();
    job.fixture.await_file("closed");
    assert!(job.fixture.any_alive("server"));
}

#[test]
fn stop_with_a_name_leaves_the_others_running() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    for name in ["api", "db", "web"] {
        start_server(&job, name);
    }
    job.step(&[("stop", "api\nweb\n")]).success();
    let alive = ["api", "db", "web"].map(|name| job.fixture.any_alive(name));
    assert_eq!(alive, [false, true, false]);
}

#[test]
fn stop_fails_and_shows_the_last_lines_of_a_server_that_has_crashed() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    let start = "echo up; await go; echo out of memory; exit 3";
    job.step(&[("start", start), SERVER[1], ("name", "api")])
        .success();
    job.fixture
        .sh("touch go; sd --invert -c 'sd --status api' -t 2m")
        .success();

    job.step(&[("stop", "true")])
        .code(1)
        .stderr(contains("out of memory").and(contains("crashed")));
    assert_eq!(job.outputs(), "outcome=stopped attempts= exit-code=1");
}

#[test]
fn a_server_that_fails_to_start_fails_its_own_step_and_not_the_stop() {
    let job = Job::new();
    job.step(&[
        ("start", "echo port in use; exit 3"),
        SERVER[1],
        ("name", "api"),
    ])
    .code(1)
    .stderr(contains("port in use"));
    assert_eq!(job.outputs(), "outcome=stopped attempts= exit-code=1");
    job.step(&[("stop", "api")]).success();
}

#[test]
fn stop_passes_if_the_job_never_came_to_start_anything() {
    for names in ["true", "api"] {
        Job::new().step(&[("stop", names)]).success();
    }
}

#[test]
fn stop_finds_a_server_from_another_working_directory() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    std::fs::create_dir(job.fixture.path("web")).unwrap();
    job.step(&[SERVER[0], SERVER[1], ("working-directory", "web")])
        .success();
    job.step(&[("stop", "true")]).success();
    assert!(!job.fixture.any_alive("web/server"));
}

#[test]
fn the_job_may_name_the_folder_of_the_logs() {
    let job = Job::with_setup("export SMARTDELAY_DIR=$PWD/logs");
    start_server(&job, "api");
    job.step(&[("stop", "true")]).success();
    assert!(job.fixture.read("logs/api.log").contains("up"));
    assert!(!job.fixture.any_alive("api"));
}

#[test]
fn a_relative_folder_of_the_logs_is_the_same_for_every_working_directory() {
    let job = Job::with_setup("mkdir -p web; export SMARTDELAY_DIR=logs");
    job.step(&[SERVER[0], SERVER[1], ("working-directory", "web")])
        .success();
    job.step(&[("stop", "true")]).success();
    assert!(!job.fixture.any_alive("web/server"));
}

#[test]
fn a_link_that_came_with_the_checkout_is_not_followed() {
    let job = Job::with_setup("mkdir elsewhere; ln -s elsewhere .smartdelay");
    job.step(&SERVER).code(125).stdout(contains("is a link"));
    job.fixture.sh("rmdir elsewhere").success();
}

#[test]
fn servers_with_no_name_are_named_after_their_program_and_do_not_clash() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    job.fixture.program("serve", "echo up; exec sleep 1000");
    for start in ["serve api", "../bin/serve web", "TOKEN=secret serve"] {
        job.step(&[("start", start), SERVER[1]]).success();
    }
    job.fixture.sh("sd --status serve serve-2 server").success();
}

#[test]
fn a_name_that_cannot_be_a_services_is_refused() {
    assert_step_refused(
        &[("start", "ran"), SERVER[1], ("name", "my api")],
        "a service's name may hold",
    );
}

#[test]
fn a_step_that_is_cancelled_while_it_waits_leaves_no_server() {
    let job = Job::new();
    let _leftovers = Leftovers(&job);
    let start = "echo $$ >server; touch started; exec sleep 1000";
    let mut step = job.start(&[("start", start), SERVER[1], ("wait-timeout", "0")]);
    job.fixture.await_file("started");
    step.signal(Signal::SIGINT);
    step.finish().code(143);
    assert_eq!(job.outputs(), "outcome=interrupted attempts= exit-code=143");
    assert!(!job.fixture.any_alive("server"));
}
