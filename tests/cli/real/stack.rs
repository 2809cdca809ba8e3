//! A database, a cache and a web service, waited for together.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{Server, postgres, redis};
use crate::fixture::*;
use crate::server::Port;
use crate::web::{read_head, reply};

#[test]
fn the_command_runs_once_all_three_are_ready_with_no_client_tool_on_the_path() {
    if !postgres::is_installed() || !redis::is_installed() {
        return;
    }
    let script = format!(
        "{}\nawait start-db; serve & await start-cache; {} --port $Q --requirepass secret &",
        postgres::prepare(),
        redis::SERVE
    );
    let server = Server::start(&script, "INT");
    let is_up = Arc::new(AtomicBool::new(false));
    let shown = is_up.clone();
    let web = Port::closed().serve(move |mut stream, _| {
        read_head(&mut stream);
        let status = if shown.load(SeqCst) { "UP" } else { "DOWN" };
        let body = json!({"status": status, "components": {"disk": {"status": "UP"}}});
        let _ = stream.write_all(reply("200", &body.to_string()).as_bytes());
    });
    let mut run = server.begin(&format!(
        "PATH= {} -v -t 0 --report report.json --for postgres://md5:secret@localhost:$P/postgres \
         --for redis://:secret@localhost:$Q --for http://localhost:{web}/health --http-json status=UP -- /bin/echo migrated",
        binary()
    ));
    run.await_stderr("connection refused");
    server.fixture.write("start-db", "");
    server.fixture.write("start-cache", "");
    server.await_log("ready to accept connections");
    server.await_log("Ready to accept connections");
    run.await_stderr(r#"status is "DOWN""#);
    assert!(run.is_running());
    is_up.store(true, SeqCst);
    run.finish().success().stdout("migrated\n");
    let report = server.fixture.json("report.json");
    let kinds: Vec<&Value> = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| &check["kind"])
        .collect();
    assert_eq!(kinds, ["postgres", "redis", "http"]);
}
