//! Redis.

use std::sync::LazyLock;

use super::{Server, installed};
use crate::fixture::*;

pub(super) const SERVE: &str = "redis-server --bind 127.0.0.1 --save ''";

pub(super) fn is_installed() -> bool {
    installed("Redis", "/usr/bin/redis-server")
}

/// In the clear on `$P`, and with TLS and client certificates on `$Q`.
pub(super) fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = format!(
            "{SERVE} --port $P --requirepass secret --user app on '>other' +@all --user reader on '>other' ~* +@read \
             --unixsocket $PWD/redis.sock              --tls-port $Q --tls-cert-file server.pem --tls-key-file server.key --tls-ca-cert-file ca.pem &"
        );
        Server::start(&script, "KILL").once_it_says("Ready to accept")
    });
    is_installed().then(|| &*SERVER)
}

const IN_A_CLUSTER: &str = "--cluster-enabled yes --cluster-config-file $port.conf";

/// On `$P` a node that has formed no cluster. On `$R` a Sentinel of two masters: `up`, on `$S`, and
/// `down`, whose port is a cluster's own and speaks no Redis.
pub(super) fn node_and_sentinel() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = format!(
            r#"port=$P; {SERVE} --port $P --cluster-port $Q {IN_A_CLUSTER} &
{SERVE} --port $S & sd -q -t 0 --for redis://localhost:$P --for redis://localhost:$S
cat >sentinel.conf <<END
bind 127.0.0.1
port $R
sentinel monitor up 127.0.0.1 $S 1
sentinel monitor down 127.0.0.1 $Q 1
sentinel down-after-milliseconds down 100
END
redis-server sentinel.conf --sentinel &"#
        );
        Server::start(&script, "KILL").once_it_says("+sdown master down")
    });
    is_installed().then(|| &*SERVER)
}

#[test]
fn the_password_is_taken_in_each_usual_form() {
    let Some(server) = shared() else { return };
    for url in [
        "redis://:secret@",
        "redis://secret@",
        "valkey://default:secret@",
        "redis://app:other@",
    ] {
        server.assert_ready(&format!("{url}localhost:$P/3"));
    }
    server
        .sh("REDISCLI_AUTH=secret sd -n 1 -T 0 --for redis://localhost:$P")
        .success();
}

#[test]
fn a_missing_or_wrong_password_is_a_reason_to_wait() {
    let Some(server) = shared() else { return };
    server.assert_waits("redis://localhost:$P", "NOAUTH: it wants a password");
    server.assert_waits("redis://:wrong@localhost:$P", "WRONGPASS");
}

#[test]
fn the_database_must_exist() {
    let Some(server) = shared() else { return };
    server.assert_waits("redis://:secret@localhost:$P/99", "out of range");
}

#[test]
fn rediss_is_verified_tls() {
    let Some(server) = shared() else { return };
    let url = "rediss://:secret@localhost:$Q";
    let client = "--client-cert client.pem --client-key client.key";
    server.assert_waits(&format!("{url} {client}"), "not trusted");
    server.assert_ready(&format!("{url} {client} --ca-cert ca.pem"));
    server.assert_ready(&format!("{url}?ssl_cert_reqs=none {client}"));
}

#[test]
fn loading_is_waited_out_though_the_port_is_open() {
    if !is_installed() {
        return;
    }
    let script = format!(
        "{SERVE} --port $P --enable-debug-command yes --rdbcompression no --logfile first &
sd -q -t 0 --for redis://localhost:$P
redis-cli -p $P debug populate 100000 key 100; redis-cli -p $P shutdown save; wait
{SERVE} --port $P --user reader on '>other' +@read --key-load-delay 2000 --loading-process-events-interval-bytes 1024 &"
    );
    let server = Server::start(&script, "KILL").once_it_says("Loading RDB");
    server.assert_ready("$P");
    server.assert_waits("redis://reader:other@localhost:$P", "LOADING");
    let mut run = server.begin("sd -t 0 --for redis://localhost:$P -- redis-cli -p $P dbsize");
    run.await_stderr("LOADING");
    server
        .sh("redis-cli -p $P config set key-load-delay 0")
        .success();
    run.finish().success().stdout("100000\n");
}

#[test]
fn a_user_need_not_be_allowed_to_ping() {
    let Some(server) = shared() else { return };
    server.assert_ready("redis://reader:other@localhost:$P");
}

#[test]
fn the_urls_of_frameworks_are_understood() {
    let Some(server) = shared() else { return };
    for url in [
        "unix://:secret@$PWD/redis.sock",
        "unix://$PWD/redis.sock?db=3&password=secret",
        "redis+socket://:secret@$PWD/redis.sock?virtual_host=3",
        "redis://:secret@$PWD/redis.sock",
        "redis://:secret@localhost:$P/messages/group?dbindex=3",
        "redis://:secret@localhost:$P/messages",
    ] {
        server.assert_ready(&format!("\"{url}\""));
    }
    server.assert_waits("unix://$PWD/redis.sock?db=0", "NOAUTH");
}

#[test]
fn a_server_that_serves_no_data_passes_with_one_warning() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    for (port, warning) in [
        ("$P", "write redis+cluster://"),
        ("$R", "write redis+sentinel://"),
    ] {
        server
            .sh(&format!(
                "sd -t 0 -d 1ms --stable 300ms --for redis://localhost:{port}"
            ))
            .success()
            .stderr(contains(warning).count(1));
    }
    server
        .try_once("redis://localhost:$S")
        .success()
        .stderr(contains("warning").not());
}

#[test]
fn a_cluster_is_waited_for_and_a_query_goes_to_the_node_with_its_key() {
    if !is_installed() {
        return;
    }
    let script = format!(
        r#"for ports in "$P $Q" "$R $S"; do set -- $ports; port=$1; {SERVE} --port $1 --cluster-port $2 --requirepass secret {IN_A_CLUSTER} & done
sd -q -t 0 --for "$P $R" && echo both listen"#
    );
    let server = Server::start(&script, "KILL").once_it_says("both listen");
    let url = "redis+cluster://:secret@localhost:$P";
    server.assert_waits(url, "cluster_state:fail");
    // The key "a" is in slot 15495.
    let mut run = server.begin(&format!(
        "sd -t 0 -v --max-delay 200ms --for {url} --query 'get a'"
    ));
    server
        .sh(
            "export REDISCLI_AUTH=secret; redis-cli -p $P cluster addslotsrange 0 9999
redis-cli -p $R cluster addslotsrange 10000 16383; redis-cli -p $P cluster meet 127.0.0.1 $R $S",
        )
        .success();
    run.await_stderr("the query gave nil");
    server.assert_ready(url);
    server.sh("redis-cli -p $R -a secret set a 1").success();
    run.finish().success();
}

#[test]
fn a_server_outside_any_cluster_is_not_one() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    server.assert_waits("redis+cluster://localhost:$S", "cluster support disabled");
}

#[test]
fn a_sentinel_passes_when_the_named_master_is_up() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    server.assert_ready("redis+sentinel://localhost:$R/up");
    server.assert_waits("redis+sentinel://localhost:$R/down", "the master is down");
    server.assert_waits(
        "redis+sentinel://localhost:$R/absent --invert",
        "No such master",
    );
    server.assert_waits("redis+sentinel://localhost:$S/up", "unknown command");
}

#[test]
fn a_master_that_wants_no_login_is_not_failed_by_the_sentinels() {
    if !is_installed() {
        return;
    }
    let script = format!(
        r#"{SERVE} --port $P &
printf '%s\n' 'bind 127.0.0.1' "port $Q" 'user default off' 'user ops on >secret +@all' \
    "sentinel monitor main 127.0.0.1 $P 1" >sentinel.conf
redis-server sentinel.conf --sentinel &
sd -q -t 0 --for "$P $Q" && echo both listen"#
    );
    let server = Server::start(&script, "KILL").once_it_says("both listen");
    server.assert_ready("redis+sentinel://ops:secret@localhost:$Q/main");
}

#[test]
fn a_login_that_neither_the_sentinel_nor_the_master_takes_fails() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    server.assert_waits("redis+sentinel://app:wrong@localhost:$R/up", "WRONGPASS");
}

#[test]
fn a_query_that_ends_the_wait_is_named_as_the_cause() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    server
        .sh("sd -T 0 -f never --fail-if --for redis://localhost:$S --query 'echo failed'")
        .code(1)
        .stderr(contains("it passes the query"));
}

#[test]
fn a_sentinels_master_gets_the_database_and_the_query() {
    let Some(server) = node_and_sentinel() else {
        return;
    };
    server.sh("redis-cli -p $S -n 2 set there 1").success();
    server.assert_ready("redis+sentinel://localhost:$R/up/2 --query 'get there'");
    server.assert_waits(
        "redis+sentinel://localhost:$R/up --query 'get there'",
        "the query gave nil",
    );
}

#[test]
fn a_master_that_has_died_fails_before_its_sentinel_knows() {
    if !is_installed() {
        return;
    }
    let script = format!(
        r#"{SERVE} --port $P --requirepass secret &
printf '%s\n' 'bind 127.0.0.1' "port $Q" 'requirepass secret' "sentinel monitor main 127.0.0.1 $P 1" \
    'sentinel auth-pass main secret' 'sentinel down-after-milliseconds main 999999' >sentinel.conf
redis-server sentinel.conf --sentinel &
sd -q -t 0 --for "$P $Q" && echo both listen"#
    );
    let server = Server::start(&script, "KILL").once_it_says("both listen");
    let url = "redis+sentinel://:secret@localhost:$Q/main";
    server.assert_ready(url);
    server
        .sh("redis-cli -p $P -a secret shutdown; sd -t 0 --invert --tcp $P")
        .success();
    server.assert_waits(url, "its master, 127.0.0.1:");
}
