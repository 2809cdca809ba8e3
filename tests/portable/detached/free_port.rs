//! `--free-port`.

use std::collections::BTreeSet;
use std::net::TcpListener;

use crate::fixture::*;

#[test]
fn the_port_can_be_bound() {
    let port: u16 = sh("sd --free-port")
        .stderr("")
        .text()
        .trim_end()
        .parse()
        .unwrap();
    assert!(TcpListener::bind(("127.0.0.1", port)).is_ok());
}

#[test]
fn calls_at_the_same_moment_are_given_different_ports() {
    let fixture = Fixture::new();
    let calls = [(); 8].map(|()| fixture.start("sd --free-port"));
    let given = BTreeSet::from(calls.map(|mut call| call.finish().stderr("").text()));
    assert_eq!(given.len(), 8);
}
