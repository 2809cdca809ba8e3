//! Version 1 of the folder and of what is said over its sockets, from either side.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};

use super::Stack;
use crate::fixture::*;

/// What a holder of version 1 says from its start to its stop, with a crash in between.
const VERSION_1: &str = include_str!("../../data/holder-v1.jsonl");

#[test]
fn a_holder_of_version_1_is_understood_and_stopped() {
    let fixture = Fixture::new();
    fixture.sh("mkdir -m 700 .smartdelay");
    let folder = fixture.path(".smartdelay").metadata().unwrap();
    let id = format!("{}:{}", folder.dev(), folder.ino());
    let lines: Vec<_> = VERSION_1
        .lines()
        .map(|line| line.replace("2049:131", &id))
        .collect();
    let listener = UnixListener::bind(fixture.path(".smartdelay/db.holder")).unwrap();

    let mut run = fixture.start("sd --stop");
    let (mut holder, _) = listener.accept().unwrap();
    writeln!(holder, "{}", lines[..3].join("\n")).unwrap();
    let request = BufReader::new(&holder).lines().next().unwrap().unwrap();
    assert_eq!(request, "stop");
    writeln!(holder, "{}", lines[3..].join("\n")).unwrap();
    drop(holder);
    run.finish()
        .code(1)
        .stderr(contains("| out of memory\n").and(contains("db crashed: exit 3")));
}

#[test]
fn our_holder_says_every_field_of_version_1_and_obeys_its_stop() {
    let stack = Stack::new();
    stack.sh("up db");
    let mut holder = UnixStream::connect(stack.path(".smartdelay/db.holder")).unwrap();
    holder
        .write_all(b"a request of a later release\nstop\n")
        .unwrap();
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let lines = BufReader::new(holder).lines();
    let said: Vec<_> = lines.map(|line| parse(&line.unwrap())).collect();

    let sample = parse(VERSION_1.lines().next().unwrap());
    for field in sample.as_object().unwrap().keys() {
        assert!(said[0].get(field).is_some(), "{field} is missing");
    }
    assert_eq!(said[0]["state"], "running");
    assert_eq!(said[said.len() - 1]["state"], "stopped");
    assert!(!stack.any_alive("pids"));
}
