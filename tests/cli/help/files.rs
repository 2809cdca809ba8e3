//! The examples of waiting for files.

use super::{example, local_program};
use crate::fixture::*;

/// Starts `line`, and returns once it is waiting. `./load` prints what it was given.
fn waiting(fixture: &Fixture, line: &str) -> Running {
    local_program(fixture, "load", "echo loaded \"$@\"");
    let run = fixture.start(&format!("mkdir -p in out; {line}"));
    run.await_stderr("waiting");
    run
}

#[test]
fn a_file_ends_the_wait() {
    let fixture = Fixture::new();
    let mut run = waiting(&fixture, example("-h", "--file"));
    fixture.write("out/done", "");
    run.finish().success();
}

#[test]
fn an_empty_file_is_not_loaded() {
    let fixture = Fixture::new();
    let mut run = waiting(&fixture, example("files", "--non-empty"));
    fixture.write("out/report.csv", "");
    run.await_stderr("empty");
    fixture.write("out/report.csv", "a,b");
    run.finish().success().stdout("loaded\n");
}

#[test]
fn either_marker_ends_the_wait_with_its_own_status() {
    for (marker, status) in [("out/_SUCCESS", 0), ("out/_FAILED", 1)] {
        let fixture = Fixture::new();
        let mut run = waiting(&fixture, example("files", "--fail-if"));
        fixture.write(marker, "");
        run.finish().code(status);
    }
}

#[test]
fn neither_an_old_file_nor_half_an_upload_is_loaded() {
    if !available("--closed", "touch f; sd -n 1 --file f --closed") {
        return;
    }
    let fixture = Fixture::new();
    fixture.sh("mkdir in; echo old >'in/day 1.csv'").success();
    let mut run = waiting(&fixture, example("files", "--closed"));
    let _uploader = fixture.start("exec 3>'in/day 2.csv'; echo half >&3; await finish");
    run.await_stderr("still open for writing");
    fixture.write("finish", "");
    run.finish().success().stdout("loaded in/day 2.csv\n");
}

#[test]
fn a_line_of_the_log_decides() {
    for (line, status) in [("listening on 80\n", 0), ("FATAL: no disk\n", 1)] {
        let fixture = Fixture::new();
        let mut run = waiting(&fixture, example("files", "--log"));
        fixture.append("app.log", line);
        run.finish().code(status);
    }
}
