//! MariaDB and MySQL.

use std::sync::LazyLock;

use super::{INSTALLED, Server, installed};
use crate::certificates;
use crate::fixture::*;

/// At its start a server deletes the temporary tables in `--tmpdir`, so none may share one.
const OPTIONS: &str = "--no-defaults --user=$(id -un) --datadir=$PWD/data --innodb-flush-log-at-trx-commit=0 --tmpdir=$PWD";
const SERVING: &str = "--bind-address=127.0.0.1 --port=$P --socket=$PWD/socket --pid-file=$PWD/pid --init-file=$PWD/init.sql \
    --ssl-ca=$PWD/ca.pem --ssl-cert=$PWD/server.pem --ssl-key=$PWD/server.key";

const QUICKLY: &str = "--innodb-log-file-size=4M";

fn prepare_mariadb() -> String {
    format!(
        "cat >init.sql <<END
create database app;
create user app identified by 'secret';
create user secure identified by 'secret' require x509;
install soname 'auth_ed25519';
create user ed identified via ed25519 using password('secret');
create user expired identified by 'secret' password expire;
create user 'plus' identified by 'a+b';
create user weak identified by 'secret';
grant all on *.* to app;
END
mariadb-install-db {OPTIONS} {QUICKLY} --skip-test-db >/dev/null"
    )
}

fn start_mariadb() -> Server {
    let script = format!(
        "{}\nmariadbd {OPTIONS} {QUICKLY} {SERVING} &",
        prepare_mariadb()
    );
    let server = Server::start(&script, "KILL").once_it_says("ready for connections");
    server
        .sh("sd -t 0 --for mariadb://app:secret@localhost:$P")
        .success();
    server
}

fn has_mariadb() -> bool {
    installed("MariaDB", "/usr/sbin/mariadbd")
}

pub(super) fn mariadb() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(start_mariadb);
    has_mariadb().then(|| &*SERVER)
}

/// Each of its users is for one test, which so finds the cache of passwords cold.
pub(super) fn mysql() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = format!(
            "for user in tls rsa socket keyless wrong; do echo \"create user $user identified by 'a password of over twenty bytes';\"; done >init.sql
echo \"create user old identified with sha256_password by 'secret';\" >>init.sql
{INSTALLED}/conda/bin/mysqld {OPTIONS} --initialize-insecure
{INSTALLED}/conda/bin/mysqld {OPTIONS} {SERVING} --mysqlx=OFF &"
        );
        Server::start(&script, "KILL").once_it_says("ready for connections")
    });
    installed("MySQL", &format!("{INSTALLED}/conda/bin/mysqld")).then(|| &*SERVER)
}

/// A Galera node that has left its cluster.
pub(super) fn galera() -> Option<&'static Server> {
    const PROVIDER: &str = "/usr/lib/galera/libgalera_smm.so";
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = format!(
            r#"{}
mariadbd {OPTIONS} {QUICKLY} {SERVING} --binlog-format=ROW --wsrep-on --wsrep-provider={PROVIDER} --wsrep-cluster-address=gcomm:// \
    --wsrep-node-address=127.0.0.1:$Q --wsrep-provider-options="gmcast.listen_addr=tcp://127.0.0.1:$Q;gcache.size=1M" &
sd -t 0 --for mariadb://app:secret@localhost:$P && echo it was ready
mariadb --no-defaults -S socket -u app -psecret -e "set global wsrep_cluster_address = ''" && echo it has left"#,
            prepare_mariadb()
        );
        Server::start(&script, "KILL").once_it_says("it has left")
    });
    (has_mariadb() && installed("Galera", PROVIDER)).then(|| &*SERVER)
}

const PASSWORD: &str = "a%20password%20of%20over%20twenty%20bytes";

#[test]
fn logs_in_and_opens_the_database() {
    let Some(server) = mariadb() else { return };
    for url in [
        "mysql://app:secret@localhost:$P/app",
        "mariadb://app:secret@localhost:$P?ssl-mode=DISABLED",
        "mysql+pymysql://app:secret@/app?unix_socket=$PWD/socket&charset=utf8mb4",
        "jdbc:mysql://localhost:$P/app?user=app&password=secret&useSSL=false",
    ] {
        server.assert_ready(&format!("\"{url}\""));
    }
}

#[test]
fn the_password_may_be_in_mysql_pwd() {
    let Some(server) = mariadb() else { return };
    server
        .sh("MYSQL_PWD=secret sd -n 1 -T 0 --for mysql://app@localhost:$P")
        .success();
}

#[test]
fn a_refused_login_or_a_missing_database_is_a_reason_to_wait() {
    let Some(server) = mariadb() else { return };
    server.assert_waits(
        "mysql://app:wrong@localhost:$P",
        "Access denied for user 'app'",
    );
    server.assert_waits(
        "mysql://app:secret@localhost:$P/absent",
        "Unknown database 'absent'",
    );
}

#[test]
fn with_no_user_a_denial_is_enough() {
    for server in [mariadb(), mysql()].into_iter().flatten() {
        server.assert_ready(
            "mysql://localhost:$P/absent --for mysql://localhost:$P?ssl-mode=DISABLED",
        );
    }
}

#[test]
fn each_mode_verifies_what_it_does_for_the_client() {
    let Some(server) = mariadb() else { return };
    let url = "mysql://app:secret@127.0.0.1:$P";
    server.assert_ready(&format!("{url}?ssl-mode=REQUIRED"));
    server.assert_ready(&format!("{url}?ssl-mode=VERIFY_CA --ca-cert ca.pem"));
    server.assert_waits(&format!("{url}?ssl-ca=other.pem"), "not trusted");
    server.assert_waits(&format!("{url} --ca-cert ca.pem"), "not valid for name");
    server.assert_ready("mysql://app:secret@localhost:$P --ca-cert ca.pem");
}

#[test]
fn a_client_certificate_is_shown() {
    let Some(server) = mariadb() else { return };
    let url = "mysql://secure:secret@localhost:$P";
    server.assert_waits(url, "Access denied");
    server.assert_ready(&format!(
        "{url} --client-cert client.pem --client-key client.key"
    ));
}

#[test]
fn a_plugin_that_we_lack_is_named() {
    let Some(server) = mariadb() else { return };
    server.assert_waits(
        "mysql://ed:secret@localhost:$P",
        "client_ed25519, is not supported",
    );
}

#[test]
fn a_thousand_probes_abort_no_connection() {
    if !has_mariadb() {
        return;
    }
    let server = start_mariadb();
    server.probe_often(900, "mysql://app:secret@localhost:$P/app?ssl-mode=DISABLED");
    server.probe_often(100, "mysql://app:secret@localhost:$P/app");
    server
        .sh("mariadb --no-defaults -S socket -u app -psecret -Ne \"show global status like 'Aborted\\_c%s'\"")
        .stdout("Aborted_clients\t0\nAborted_connects\t0\n");
}

#[test]
fn no_probe_that_fails_trips_max_connect_errors() {
    if !has_mariadb() || !available("namespaces", "unshare -nm ip link set lo up") {
        return;
    }
    // The server counts errors only for a host that has a name, and is not loopback.
    let script = format!(
        "set -e; P=3306 PATH=$PATH:/usr/sbin
ip link set lo up; ip address add 192.0.2.1/32 dev lo
(cat /etc/hosts; echo 192.0.2.1 db) >hosts; mount --bind hosts /etc/hosts
{}
mariadbd {OPTIONS} {QUICKLY} {SERVING} --bind-address=192.0.2.1 --max-connect-errors=2 2>log &
good=mysql://app:secret@db; sd -t 0 --while-pid $! --for $good
for check in mysql://db mysql://app:wrong@db mysql://ed:secret@db $good/absent \"$good --ca-cert other.pem\"; do
    for _ in 1 2 3 4; do sd -n 1 -T 0 --for $check || true; done
    sd -n 1 -T 0 --for $good
done
# Merely to connect does trip it, which shows that the count is being kept.
while sd -n 1 -T 0 --for $good; do for _ in 1 2 3 4; do sd -n 1 --tcp db:$P --tcp-hold 1h; done; done",
        prepare_mariadb()
    );
    let fixture = Fixture::new();
    certificates::make(&fixture);
    fixture.write("script", script);
    fixture
        .sh("unshare -nm bash script")
        .success()
        .stderr(contains("is blocked"));
}

#[test]
fn a_cold_cache_is_filled_over_tls() {
    let Some(server) = mysql() else { return };
    server.probe_often(2, &format!("mysql://tls:{PASSWORD}@localhost:$P"));
}

#[test]
fn a_cold_cache_is_filled_under_the_servers_key() {
    let Some(server) = mysql() else { return };
    server.assert_ready(&format!(
        "mysql://rsa:{PASSWORD}@localhost:$P?ssl-mode=DISABLED"
    ));
}

#[test]
fn a_cold_cache_is_filled_over_a_socket() {
    let Some(server) = mysql() else { return };
    server.assert_ready(&format!(
        "mysql://socket:{PASSWORD}@localhost?socket=$PWD/socket"
    ));
}

#[test]
fn the_key_is_not_fetched_if_the_url_forbids_it() {
    let Some(server) = mysql() else { return };
    let url = format!(
        "\"mysql://keyless:{PASSWORD}@localhost:$P?useSSL=false&allowPublicKeyRetrieval=false\""
    );
    server.assert_waits(&url, "the login needs TLS");
}

#[test]
fn a_wrong_password_is_denied_on_a_cold_cache() {
    let Some(server) = mysql() else { return };
    server.assert_waits("mysql://wrong:other@localhost:$P", "Access denied");
}

#[test]
fn the_server_may_switch_to_another_plugin() {
    let Some(server) = mysql() else { return };
    server.assert_ready(
        "mysql://old:secret@localhost:$P --for mysql://old:secret@localhost:$P?ssl-mode=DISABLED",
    );
}

#[test]
fn a_galera_node_outside_its_cluster_is_not_ready() {
    let Some(server) = galera() else { return };
    assert!(server.fixture.read("log").contains("it was ready"));
    server.assert_waits(
        "mariadb://app:secret@localhost:$P/app",
        "WSREP has not yet prepared node",
    );
}

#[test]
fn an_expired_password_is_a_reason_to_wait() {
    let Some(server) = mariadb() else { return };
    server.assert_waits(
        "mariadb://expired:secret@localhost:$P",
        "You must SET PASSWORD",
    );
}

#[test]
fn the_urls_of_frameworks_are_understood() {
    let Some(server) = mariadb() else { return };
    for url in [
        "mysql2://app:secret@localhost:$P/app",
        "db+mysql://app:secret@localhost:$P/app",
        "r2dbc:pool:mariadb://app:secret@localhost:$P/app",
        "plus:a+b@tcp(localhost:$P)/?parseTime=true&tls=skip-verify",
        "app:secret@unix($PWD/socket)/app",
        "mysql://plus:a%2Bb@tcp(localhost:$P)/",
        "jdbc:mariadb://localhost:$P/?user=plus&password=a+b",
    ] {
        server.assert_ready(&format!("\"{url}\""));
    }
    server.assert_waits(
        "\"app:secret@tcp(localhost:$P)/absent\"",
        "Unknown database",
    );
}

#[test]
fn a_database_that_the_driver_would_create_may_be_missing() {
    let Some(server) = mariadb() else { return };
    let url = |user| {
        format!("jdbc:mysql://{user}:secret@localhost:$P/absent?createDatabaseIfNotExist=true")
    };
    server.assert_ready(&url("app"));
    server.assert_waits(
        &url("weak"),
        "Access denied for user 'weak'@'%' to database 'absent'",
    );
}

#[test]
fn the_sessions_variables_must_be_accepted() {
    let Some(server) = mariadb() else { return };
    let url = "jdbc:mariadb://app:secret@localhost:$P/app?sessionVariables";
    server.assert_ready(&format!("{url}=wait_timeout=9,sql_mode=ANSI"));
    server.assert_waits(
        &format!("{url}=absent=1"),
        "Unknown system variable 'absent'",
    );
}

#[test]
fn with_no_user_a_plugin_that_is_disabled_is_a_denial() {
    let mysqld = format!("{INSTALLED}/mysql-8.4/bin/mysqld");
    if !installed("MySQL 8.4", &mysqld) {
        return;
    }
    // An unknown user draws this plugin after one start in three. This one has it always.
    let script = format!(
        r#"cat >init.sql <<END
create user smartdelay;
update mysql.user set plugin = 'mysql_native_password' where user = 'smartdelay';
flush privileges;
END
{mysqld} {OPTIONS} --initialize-insecure
{mysqld} {OPTIONS} {SERVING} --mysqlx=OFF &"#
    );
    let server = Server::start(&script, "KILL").once_it_says("ready for connections");
    server.assert_waits("mysql://smartdelay@localhost:$P", "is not loaded");
    server.assert_ready("mysql://localhost:$P --for mysql://root@localhost:$P");
}
