//! `--for` with Unix sockets.

use std::os::unix::net::UnixListener;

use crate::fixture::*;

#[test]
fn a_socket_may_be_given_as_a_url() {
    let fixture = Fixture::new();
    let _listener = UnixListener::bind(fixture.path("s")).unwrap();
    fixture
        .sh("sd -n 1 --for unix://$PWD/s --unix unix://$PWD/s")
        .success();
}

#[cfg(feature = "protocols")]
#[test]
fn a_folder_with_no_socket_passes_inverted() {
    sh("sd -n 1 --invert --for postgres:///app?host=$PWD").success();
}
