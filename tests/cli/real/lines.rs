//! The protocols that exchange only a line: aiosmtpd, OpenSSH, NATS and memcached.

use std::sync::LazyLock;

use super::{Server, installed};
use crate::fixture::*;

const PORTS: [(&str, &str); 4] = [
    ("smtp", "$P"),
    ("ssh", "$Q"),
    ("nats", "$R"),
    ("memcached", "$S"),
];

fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = r#"/usr/bin/python3 -m aiosmtpd --nosetuid --listen 127.0.0.1:$P &
# As root, sshd insists on this folder, which its service would make.
[ $(id -u) != 0 ] || mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f host.key
/usr/sbin/sshd -D -e -f /dev/null -h $PWD/host.key -o ListenAddress=127.0.0.1:$Q -o PidFile=none &
nats-server -a 127.0.0.1 -p $R &
memcached -u $(id -un) -l 127.0.0.1 -p $S &
sd -t 0 --for "$P $Q $R $S" && echo all listen"#;
        Server::start(script, "KILL").once_it_says("all listen")
    });
    let programs = "/usr/lib/python3/dist-packages/aiosmtpd /usr/sbin/sshd /usr/sbin/nats-server /usr/bin/memcached";
    installed("aiosmtpd, OpenSSH, NATS and memcached", programs).then(|| &*SERVER)
}

#[test]
fn each_passes_on_its_own_server_and_is_reported_by_its_scheme() {
    let Some(server) = shared() else { return };
    for (scheme, port) in PORTS {
        server
            .try_once(&format!("{scheme}://u:SECRET@localhost:{port} --report -"))
            .success()
            .stdout(contains(format!(r#""kind":"{scheme}""#)).and(contains("SECRET").not()));
    }
}

#[test]
fn none_passes_on_the_server_of_another() {
    let Some(server) = shared() else { return };
    for (scheme, own_port) in PORTS {
        for (_, port) in PORTS.iter().filter(|(_, port)| *port != own_port) {
            server
                .sh(&format!(
                    "sd -n 1 -T 300ms --for {scheme}://localhost:{port}"
                ))
                .code(1)
                .stderr(contains("the reply is not ").or(contains("timed out")));
        }
    }
}
