//! RabbitMQ.

use std::sync::LazyLock;

use super::{Server, installed};

const RABBITMQ: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

/// In the clear on `$P`, and with TLS on `$Q`.
fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        // The distribution port must be free on every address, so no socket of ours can reserve it.
        // With an epmd of ours on its port, Erlang starts none that would outlive the test.
        let script = format!(
            "cat >rabbit.conf <<END
listeners.tcp.1 = 127.0.0.1:$P
listeners.ssl.1 = 127.0.0.1:$Q
ssl_options.certfile = $PWD/server.pem
ssl_options.keyfile = $PWD/server.key
distribution.listener.interface = 127.0.0.1
END
export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$R LANG=C.UTF-8
epmd & sd -q -t 0 --tcp $R
RABBITMQ_NODENAME=test@localhost RABBITMQ_DIST_PORT=$(sd --free-port) RABBITMQ_CONFIG_FILE=$PWD/rabbit.conf RABBITMQ_LOGS=- \
    RABBITMQ_MNESIA_BASE=$PWD/data RABBITMQ_LOG_BASE=$PWD RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/plugins {RABBITMQ} &
echo $! >new; mv new pid"
        );
        let server = Server::start(&script, "KILL");
        // This wait spans the broker's whole start.
        server
            .sh("await pid; sd -t 0 -T 0 --while-pid $(cat pid) --for amqp://guest:guest@localhost:$P")
            .success();
        server.once_it_says("Server startup complete")
    });
    installed("RabbitMQ", RABBITMQ).then(|| &*SERVER)
}

#[test]
fn an_empty_path_or_a_slash_is_the_default_virtual_host() {
    let Some(server) = shared() else { return };
    for path in ["", "/", "/%2f", "?heartbeat=30"] {
        server.assert_ready(&format!("amqp://guest:guest@localhost:$P{path}"));
    }
}

#[test]
fn a_refused_login_or_a_missing_virtual_host_is_a_reason_to_wait() {
    let Some(server) = shared() else { return };
    server.assert_waits("amqp://guest:wrong@localhost:$P", "ACCESS_REFUSED");
    server.assert_waits(
        "amqp://guest:guest@localhost:$P/absent",
        "vhost absent not found",
    );
}

#[test]
fn with_no_user_the_offer_of_a_login_is_enough() {
    let Some(server) = shared() else { return };
    server.assert_ready("amqp://localhost:$P");
}

#[test]
fn amqps_is_verified_tls() {
    let Some(server) = shared() else { return };
    server.assert_waits("amqps://guest:guest@localhost:$Q", "not trusted");
    server.assert_ready("amqps://guest:guest@localhost:$Q --ca-cert ca.pem");
}

#[test]
fn a_login_ends_with_a_proper_close() {
    let Some(server) = shared() else { return };
    server.assert_ready("amqp://guest:guest@localhost:$P");
    // Only closings after a login count: another test's probe has no user, and can only hang up.
    let closing = "vhost: '/', user: 'guest')";
    server.await_log(closing);
    let log = server.fixture.read("log");
    for line in log.lines().filter(|line| line.contains(closing)) {
        assert!(line.contains("[info]"), "{log}");
    }
}

#[test]
fn the_urls_of_celery_and_symfony_are_understood() {
    let Some(server) = shared() else { return };
    for url in [
        "amqp://guest@localhost:$P//",
        "pyamqp://guest@localhost:$P//",
        "amqp://guest:guest@localhost:$P/%2f/messages",
    ] {
        server.assert_ready(url);
    }
    server.assert_waits(
        "amqp://guest@localhost:$P?vhost=absent",
        "vhost absent not found",
    );
}
