//! The examples of waiting for ports and HTTP. Those that need a database are in `real/help.rs`.

use super::example;
use crate::fixture::*;
use crate::recipes::project::Project;
use crate::server::Port;
use crate::web::{reply, web};

#[test]
fn a_port_and_a_url_come_before_the_migration() {
    let project = Project::new();
    project.run(example("servers", "db:5432")).success();
    assert_eq!(project.calls(), ["migrate"]);
}

#[test]
fn a_job_is_polled_until_it_is_done_or_has_failed() {
    for (end, status) in [("done", 0), ("failed", 1)] {
        let body = |state| json!({"job": {"state": state}}).to_string();
        let server = web(&["running", end].map(|state| reply("200", &body(state))));
        let line = example("servers", "--http-json");
        sh(&format!(
            "JOB_URL=http://localhost:{}/7; {line}",
            server.port
        ))
        .code(status);
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn the_inverted_wait_ends_once_the_port_is_closed() {
    let port = Port::reserved();
    let listener = std::net::TcpListener::bind(("127.0.0.1", port.number)).unwrap();
    let line = example("servers", "--invert").replace("8080", &port.number.to_string());
    let fixture = Fixture::new();
    let mut run = fixture.start(&line);
    run.await_stderr("waiting");
    drop(listener);
    run.finish().success();
}
