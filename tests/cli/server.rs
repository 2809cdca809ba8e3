//! Loopback servers for the tests, and a stand-in for the system's resolver.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};

use crate::fixture::{Fixture, static_binary};
pub use crate::support::server::{Port, hung};

impl Port {
    /// For a server in another process. It can bind the port, as it sets `SO_REUSEADDR` too, while
    /// the system gives the number to no one else.
    pub fn reserved() -> Self {
        let port = Self::closed();
        port.socket.set_reuse_address(true).unwrap();
        port
    }
}

/// Builds the resolver, and gives the start of a command line that uses it. With it, no lookup leaves the
/// machine: `hangs.test` never answers, and any other name is 127.0.0.1 once the file `resolves` exists.
pub fn with_resolver(fixture: &Fixture) -> &'static str {
    if static_binary().is_some() {
        return with_name_server(fixture);
    }
    fixture.write("resolver.c", include_str!("../data/resolver.c"));
    fixture
        .sh("cc -shared -fPIC -o resolver.so resolver.c -ldl")
        .success();
    "LD_PRELOAD=$PWD/resolver.so"
}

/// Nothing can be preloaded into a static binary, so it gets a name server, and an `/etc/resolv.conf`
/// of its own that names it. Both need root.
fn with_name_server(fixture: &Fixture) -> &'static str {
    // The port cannot be chosen, so each test takes a loopback address of its own.
    let socket = (1..=254)
        .map(|last| UdpSocket::bind((Ipv4Addr::new(127, 53, 0, last), 53)))
        .find(|bound| !matches!(bound, Err(error) if error.kind() == ErrorKind::AddrInUse))
        .expect("port 53 is taken on every address")
        .expect("only root may serve port 53");
    let address = socket.local_addr().unwrap().ip();
    fixture.write(
        "resolv.conf",
        format!("nameserver {address}\noptions timeout:60\n"),
    );
    fixture.program(
        "with-name-server",
        r#"exec unshare -m sh -c 'mount --bind resolv.conf /etc/resolv.conf && exec env "$@"' sh "$@""#,
    );
    let marker = fixture.path("resolves");
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            if let Some(reply) = dns_reply(&query[..length], marker.exists()) {
                let _ = socket.send_to(&reply, client);
            }
        }
    });
    "with-name-server"
}

/// The query is a header of 12 bytes, a name, a type and a class. The reply begins with a copy of it.
fn dns_reply(query: &[u8], resolves: bool) -> Option<Vec<u8>> {
    const IS_REPLY: u8 = 0x80;
    const NO_SUCH_NAME: u8 = 3;
    const TYPE_A_CLASS_IN: [u8; 4] = [0, 1, 0, 1];
    if query[12..].starts_with(b"\x05hangs\x04test\0") {
        return None;
    }
    let mut reply = query.to_vec();
    reply[2] |= IS_REPLY;
    reply[3] = if resolves { 0 } else { NO_SUCH_NAME };
    if resolves && query.ends_with(&TYPE_A_CLASS_IN) {
        // One answer: the question again, a lifetime of zero, and four bytes of address.
        reply[7] = 1;
        reply.extend(&query[12..]);
        reply.extend([0, 0, 0, 0, 0, 4, 127, 0, 0, 1]);
    }
    Some(reply)
}
