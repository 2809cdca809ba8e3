//! `--tcp-reply`, with the banner of NATS.

use super::{Server, installed};

#[test]
fn the_banner_must_match() {
    if !installed("NATS", "/usr/sbin/nats-server") {
        return;
    }
    let server =
        Server::start("nats-server -a 127.0.0.1 -p $P &", "KILL").once_it_says("Server is ready");
    server.assert_ready("$P --tcp-reply '^INFO '");
    // It waits for us, so each try lasts its whole limit.
    server
        .begin("sd -t 0 -T 200ms -v --tcp $P --tcp-reply ^SSH-")
        .await_stderr("no match for --tcp-reply in: INFO {");
}
