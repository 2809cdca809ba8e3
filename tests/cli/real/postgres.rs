//! PostgreSQL, and PgBouncer before it.

use std::sync::LazyLock;

use super::{Server, UNPRIVILEGED, installed};
use crate::certificates::EXPIRE_THE_ROOT;
use crate::fixture::*;

const READY: &str = "ready to accept";

pub(super) fn is_installed() -> bool {
    installed("PostgreSQL", "/usr/lib/postgresql/*/bin/initdb")
}

/// Makes `data`, with a user for each way of logging in.
pub(super) fn prepare() -> String {
    format!(
        r#"as={UNPRIVILEGED}
$as initdb --no-sync -U postgres -D data >/dev/null
$as install -m 600 server.key data/server.key; $as cp server.pem data/server.crt
cat >data/pg_hba.conf <<END
local all all trust
host all scram 127.0.0.1/32 scram-sha-256
host all md5 127.0.0.1/32 md5
host all plain 127.0.0.1/32 password
hostssl all tls 127.0.0.1/32 trust
hostnossl all clear 127.0.0.1/32 trust
hostssl all client 127.0.0.1/32 cert
host all postgres 127.0.0.1/32 trust
END
$as postgres --single -F -D data postgres >/dev/null <<END
create user scram password 'p@ss/wörd'
create user plain password 'secret'
set password_encryption = md5
create user md5 password 'secret'
create user tls; create user clear; create user client
END
serve() {{ $as postgres -D data -h 127.0.0.1 -p $P -k $PWD -F "$@"; }}"#
    )
}

fn start(script: &str) -> Server {
    Server::start(&format!("{}\n{script}", prepare()), "QUIT")
}

fn with_tls() -> Server {
    start("serve -c ssl=on -c ssl_ca_file=$PWD/ca.pem &").once_it_says(READY)
}

pub(super) fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(with_tls);
    is_installed().then(|| &*SERVER)
}

pub(super) fn standby() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> =
        LazyLock::new(|| start("touch data/standby.signal; serve &").once_it_says(READY));
    is_installed().then(|| &*SERVER)
}

const SCRAM: &str = "postgres://scram:p%40ss%2Fw%C3%B6rd@localhost:$P/postgres";

#[test]
fn logs_in_with_scram_md5_or_a_plain_password() {
    let Some(server) = shared() else { return };
    for url in [
        SCRAM,
        "postgres://md5:secret@localhost:$P/postgres",
        "postgres://plain:secret@localhost:$P/postgres",
    ] {
        server.assert_ready(url);
        server.assert_ready(&format!("{url}?sslmode=disable"));
    }
}

#[test]
fn a_refused_login_or_a_missing_database_is_a_reason_to_wait() {
    let Some(server) = shared() else { return };
    server.assert_waits(
        "postgres://scram:wrong@localhost:$P/postgres",
        "password authentication failed",
    );
    server.assert_waits("postgres://scram@localhost:$P/postgres", "PGPASSWORD");
    server.assert_waits(
        "postgres://postgres@localhost:$P/absent",
        r#"database "absent" does not exist"#,
    );
}

#[test]
fn a_refused_login_does_not_pass_inverted() {
    let Some(server) = shared() else { return };
    server.assert_waits(
        "postgres://scram:wrong@localhost:$P/postgres --invert",
        "authentication failed",
    );
}

#[test]
fn with_no_user_it_is_enough_that_logins_are_taken() {
    let Some(server) = shared() else { return };
    server.assert_ready("postgres://localhost:$P --for postgres://localhost:$P/absent");
}

#[test]
fn the_variables_stand_in_for_the_url() {
    let Some(server) = shared() else { return };
    let sd = "sd -n 1 -T 0 --for postgres://127.0.0.1:$P/postgres";
    server
        .sh(&format!("PGUSER=md5 PGPASSWORD=secret {sd}"))
        .success();
    server
        .sh(&format!("PGUSER=md5 PGPASSWORD=wrong {sd}"))
        .code(1);
    server
        .sh(&format!("PGSSLMODE=verify-full PGSSLROOTCERT=ca.pem {sd}"))
        .code(1)
        .stderr(contains("not valid for name"));
}

#[test]
fn the_urls_of_frameworks_are_understood() {
    let Some(server) = shared() else { return };
    for url in [
        "jdbc:postgresql://localhost:$P/postgres?user=md5&password=secret",
        "postgresql+asyncpg://md5:secret@localhost:$P/postgres?ssl=require&schema=public",
        "postgresql://postgres@/postgres?host=$PWD&port=$P",
        "postgresql://postgres@${PWD//\\//%2F}:$P",
        "postgresql://postgres@localhost:$Q,localhost:$P/postgres",
        "postgresql+psycopg2://postgres@/postgres?host=localhost:$P&host=localhost:$Q",
        "postgresql+psycopg2://postgres@localhost:$P?options=-c+search_path%3Da",
        "postgis://postgres@localhost:$P/postgres",
    ] {
        server.assert_ready(&format!("\"{url}\""));
    }
}

#[test]
fn prefer_and_allow_try_the_other_way_when_one_is_refused() {
    let Some(server) = shared() else { return };
    server.assert_ready("postgres://clear@localhost:$P/postgres");
    server.assert_ready("postgres://tls@localhost:$P/postgres?sslmode=allow");
    server.assert_waits(
        "postgres://clear@localhost:$P/postgres?sslmode=require",
        "no pg_hba.conf entry",
    );
    server.assert_waits(
        "postgres://tls@localhost:$P/postgres?sslmode=disable",
        "no pg_hba.conf entry",
    );
}

#[test]
fn each_mode_verifies_what_it_does_for_libpq() {
    let Some(server) = shared() else { return };
    let by_address = |query: &str| format!("\"postgres://postgres@127.0.0.1:$P?{query}\"");
    server.assert_ready(&by_address("sslmode=require"));
    server.assert_ready(&by_address("sslmode=require&sslrootcert=absent.pem"));
    server.assert_ready(&by_address("sslmode=verify-ca&sslrootcert=ca.pem"));
    server.assert_waits(
        &by_address("sslmode=require&sslrootcert=other.pem"),
        "not trusted",
    );
    server.assert_waits(
        &by_address("sslmode=verify-full&sslrootcert=ca.pem"),
        "not valid for name",
    );
    server.assert_ready(&(by_address("sslmode=verify-full") + " --insecure"));
}

#[test]
fn ca_cert_asks_for_verified_tls_unless_the_url_sets_a_mode() {
    let Some(server) = shared() else { return };
    server.assert_ready("postgres://postgres@localhost:$P --ca-cert ca.pem");
    server.assert_waits(
        "postgres://postgres@127.0.0.1:$P --ca-cert ca.pem",
        "not valid for name",
    );
    server.assert_ready("postgres://postgres@localhost:$P?sslmode=disable --ca-cert other.pem");
}

#[test]
fn a_client_certificate_logs_in() {
    let Some(server) = shared() else { return };
    let url = "postgres://client@localhost:$P/postgres";
    server.assert_waits(url, "requires a valid client certificate");
    server.assert_ready(&format!(
        "{url} --client-cert client.pem --client-key client.key"
    ));
    server.assert_ready(&format!("\"{url}?sslcert=client.pem&sslkey=client.key\""));
}

#[test]
fn channel_binding_is_honoured() {
    let Some(server) = shared() else { return };
    server.assert_ready(&format!("{SCRAM}?channel_binding=require"));
    server.assert_waits(
        "postgres://postgres@localhost:$P?channel_binding=require",
        "does not offer it",
    );
}

#[test]
fn a_thousand_probes_leave_no_complaint_in_the_log() {
    if !is_installed() {
        return;
    }
    let server = with_tls();
    let before = server.fixture.read("log");
    server.probe_often(
        900,
        "postgres://md5:secret@localhost:$P/postgres?sslmode=disable",
    );
    server.probe_often(20, SCRAM);
    server.probe_often(80, "postgres://localhost:$P");
    assert_eq!(server.fixture.read("log"), before);
}

#[test]
fn recovery_is_waited_out_though_the_port_is_open() {
    if !is_installed() {
        return;
    }
    let server =
        start("touch data/standby.signal; serve -c hot_standby=off &").once_it_says("standby mode");
    server.assert_ready("$P");
    server.assert_waits("postgres://localhost:$P", "the database system is");
    let mut run = server.begin("sd -t 0 --for postgres://postgres@localhost:$P");
    // While it is only "starting up", pg_ctl may not take it for a standby.
    run.await_stderr("the database system is not accepting connections");
    server
        .sh(&format!("{UNPRIVILEGED} pg_ctl promote -W -D data"))
        .success();
    run.finish().success();
}

#[test]
fn target_session_attrs_tells_a_standby_from_a_primary() {
    let (Some(primary), Some(standby)) = (shared(), standby()) else {
        return;
    };
    let url = "postgres://postgres@localhost:$P?target_session_attrs";
    for (wanted, has_it, lacks_it) in [
        ("read-write", primary, standby),
        ("primary", primary, standby),
        ("read-only", standby, primary),
        ("standby", standby, primary),
    ] {
        has_it.assert_ready(&format!("{url}={wanted}"));
        lacks_it.try_once(&format!("{url}={wanted}")).code(1);
    }
}

#[test]
fn a_pooler_whose_database_is_down_is_not_ready() {
    if !is_installed() || !installed("PgBouncer", "/usr/sbin/pgbouncer") {
        return;
    }
    let server = start(
        r#"cat >pool.ini <<END
[databases]
postgres = host=127.0.0.1 port=$P user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $Q
unix_socket_dir =
auth_type = any
query_wait_timeout = 1
END
serve & until grep -q 'ready to accept' log; do sleep 0.01; done
$as pgbouncer pool.ini &"#,
    )
    .once_it_says("process up");
    server
        .sh("sd -t 0 --for postgres://postgres@localhost:$Q")
        .success();
    server.assert_waits(
        "postgres://postgres@localhost:$Q?sslmode=require",
        "has no TLS",
    );
    server
        .sh(&format!("{UNPRIVILEGED} pg_ctl stop -m immediate -D data"))
        .success();
    server.try_once("postgres://postgres@localhost:$Q").code(1);
}

#[test]
fn target_server_type_tells_a_standby_from_a_primary() {
    let (Some(primary), Some(standby)) = (shared(), standby()) else {
        return;
    };
    for login in ["", "user=postgres&"] {
        let url = |wanted| {
            format!("\"jdbc:postgresql://localhost:$P/postgres?{login}targetServerType={wanted}\"")
        };
        primary.assert_ready(&url("primary"));
        standby.assert_waits(&url("primary"), "the session is read-only");
        primary.assert_waits(&url("secondary"), "the session is not read-only");
        standby.assert_ready(&url("preferPrimary"));
    }
}

#[test]
fn the_settings_of_a_login_must_be_accepted() {
    let Some(server) = shared() else { return };
    let url = "postgres://postgres@localhost:$P";
    server.assert_ready(&format!("{url}?options=-c%20role%3Dmd5"));
    server.assert_waits(
        &format!("{url}?options=-c%20role%3Dmissing"),
        r#"role "missing" does not exist"#,
    );
    server.assert_waits(&format!("{url}?client_encoding=missing"), "invalid value");
    server.assert_waits(
        &format!("{url}?replication=true"),
        "no pg_hba.conf entry for replication",
    );
}

#[test]
fn pgdatabase_names_the_database_unless_the_url_does() {
    let Some(server) = shared() else { return };
    let sd = "PGDATABASE=missing sd -n 1 -T 0 --for postgres://postgres@localhost:$P";
    server
        .sh(sd)
        .code(1)
        .stderr(contains(r#"database "missing" does not exist"#));
    server.sh(&format!("{sd}/postgres")).success();
}

#[test]
fn the_certificate_in_the_home_folder_logs_in() {
    let Some(server) = shared() else { return };
    server
        .sh("HOME=$(mktemp -dp $PWD); mkdir ~/.postgresql
cp client.pem ~/.postgresql/postgresql.crt; cp client.key ~/.postgresql/postgresql.key
sd -n 1 -T 0 --for postgres://client@localhost:$P/postgres &&
echo damaged >~/.postgresql/postgresql.key && sd -n 1 -T 0 --for postgres://postgres@localhost:$P")
        .success();
}

#[test]
fn a_root_that_has_expired_is_not_trusted() {
    let Some(server) = shared() else { return };
    server.sh(EXPIRE_THE_ROOT).success();
    server.assert_waits(
        "\"postgres://postgres@localhost:$P?sslmode=verify-ca&sslrootcert=expired.pem\"",
        "has expired",
    );
}
