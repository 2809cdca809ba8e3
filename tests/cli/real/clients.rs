//! A target passes when the application's own client would work. Each row here runs both, on one
//! server in one state, and a row in which they differ quotes the reference's reason for that.

use super::{INSTALLED, Server, mongodb, mysql, postgres, redis};
use Verdict::*;

#[derive(Clone, Copy)]
enum Verdict {
    BothPass,
    BothFail,
    OnlyWePass(&'static str),
    OnlyTheClientPasses(&'static str),
}

impl Verdict {
    /// Whether we pass, and whether the client does.
    fn expected(self) -> (bool, bool) {
        match self {
            BothPass => (true, true),
            BothFail => (false, false),
            OnlyWePass(_) => (true, false),
            OnlyTheClientPasses(_) => (false, true),
        }
    }
}

/// `setup` runs first, in a home folder of the row's own.
fn compare(server: &Server, setup: &str, target: &str, client: &str, verdict: Verdict) {
    let run = server.sh(&format!(
        r#"HOME=$(mktemp -dp $PWD); umask 077; URL="{target}"; {setup}
sd -n 1 -T 0 --for "$URL" && echo we pass
{{ {client}; }} >&2 && echo the client passes; true"#
    ));
    let (ours, theirs) = verdict.expected();
    let line = |passes, text| if passes { text } else { "" };
    run.stdout(line(ours, "we pass\n").to_owned() + line(theirs, "the client passes\n"));
    if let OnlyWePass(reason) | OnlyTheClientPasses(reason) = verdict {
        let reference = include_str!("../../../docs/reference.md");
        assert!(reference.contains(reason), "the reference lacks: {reason}");
    }
}

const NO_USER: &str = "with no user, it is enough that logins are taken";
const OTHER_DRIVERS: &str = "the forms and parameters of other drivers are understood";

const PSQL: &str = r#"psql --no-password --no-psqlrc -c 'select 1' "$URL""#;

#[test]
#[rustfmt::skip]
fn urls_beside_psql() {
    let Some(server) = postgres::shared() else { return };
    for (target, verdict) in [
        ("postgres://md5:secret@localhost:$P/postgres", BothPass),
        ("postgres://md5:wrong@localhost:$P/postgres", BothFail),
        ("postgres://md5@localhost:$P/postgres", BothFail),
        ("postgres://md5:secret@localhost:$P", BothFail),
        ("postgres://postgres@localhost:$P/absent", BothFail),
        ("postgres://postgres@localhost:$P/absent?dbname=postgres", BothPass),
        ("postgres://postgres@localhost:$Q", BothFail),
        ("postgres://postgres@localhost:$Q,localhost:$P", BothPass),
        ("postgres://postgres@/?host=$PWD&port=$P", BothPass),
        ("postgres://postgres@/?hostaddr=127.0.0.1&port=$P", BothPass),
        ("jdbc:postgresql://127.0.0.2:$P/postgres?user=postgres&hostaddr=127.0.0.1", BothFail),
        ("host=/absent hostaddr=127.0.0.1 port=$P user=postgres", BothPass),
        ("host=localhost hostaddr=127.0.0.2 port=$P user=postgres", BothFail),
        ("postgres://postgres@localhost:$P?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=ca.pem", BothPass),
        ("postgres://postgres@localhost:$P?options=-c%20role%3Dmd5", BothPass),
        ("postgres://postgres@localhost:$P?options=-c%20role%3Dmissing", BothFail),
        ("postgres://postgres@localhost:$P?client_encoding=missing", BothFail),
        ("postgres://postgres@localhost:$P?replication=database", BothPass),
        ("postgres://postgres@localhost:$P?replication=true", BothFail),
        ("postgres://postgres@localhost:$P?target_session_attrs=standby", BothFail),
        ("postgres://postgres@localhost:$P?channel_binding=require", BothFail),
        ("postgres://clear@localhost:$P/postgres", BothPass),
        ("postgres://tls@localhost:$P/postgres?sslmode=disable", BothFail),
        ("postgres://postgres@localhost:$P?sslmode=verify-full&sslrootcert=ca.pem", BothPass),
        ("postgres://postgres@127.0.0.1:$P?sslmode=verify-full&sslrootcert=ca.pem", BothFail),
        ("postgres://postgres@localhost:$P?sslmode=require&sslrootcert=other.pem", BothFail),
        ("host=localhost port=$P user=scram password='p@ss/wörd' dbname=postgres", BothPass),
        ("host=localhost host=/absent port=$P user=postgres", BothFail),
        ("host=localhost port=$P user=postgres dbname='a b'", BothFail),
        ("postgres://localhost:$P/absent", OnlyWePass(NO_USER)),
        ("postgres://postgres@localhost:$P?schema=public", OnlyWePass(OTHER_DRIVERS)),
        ("postgres://postgres@localhost:$P?options=-c+role%3Dmd5", OnlyWePass(OTHER_DRIVERS)),
        ("postgres://postgres@/?host=localhost&host=/absent&port=$P", OnlyWePass(OTHER_DRIVERS)),
        ("postgres://client@localhost:$P/postgres?sslcert=client.pem&sslkey=client.key", OnlyWePass("a key's file may be readable by others")),
        ("postgres://postgres@localhost:$P?sslcrl=absent", OnlyTheClientPasses("a parameter on TLS or logging in that is not supported is a usage error")),
    ] {
        compare(server, ":", target, PSQL, verdict);
    }
}

#[test]
#[rustfmt::skip]
fn variables_and_files_beside_psql() {
    let Some(server) = postgres::shared() else { return };
    let (trusted, md5) = ("postgres://postgres@localhost:$P", "postgres://md5@localhost:$P/postgres");
    let own_certificate = "mkdir ~/.postgresql; for file in pem:crt key:key; do cat client.${file%:*} >~/.postgresql/postgresql.${file#*:}; done";
    for (setup, target, verdict) in [
        ("export PGHOST=localhost PGPORT=$P PGUSER=postgres", "postgres://", BothPass),
        ("export PGPORT=$Q", trusted, BothPass),
        ("export PGPORT=$Q", "postgres://postgres@localhost", BothFail),
        ("export PGHOSTADDR=127.0.0.2", trusted, BothFail),
        ("export PGHOSTADDR=127.0.0.2", "postgres://postgres@localhost:$P?hostaddr=127.0.0.1", BothPass),
        ("export PGHOST=localhost PGHOSTADDR=127.0.0.1; echo localhost:*:*:md5:secret >~/.pgpass", "postgres://md5@/postgres?port=$P", BothPass),
        ("export PGDATABASE=missing", trusted, BothFail),
        ("export PGOPTIONS='-c role=missing'", trusted, BothFail),
        ("export PGTARGETSESSIONATTRS=standby", trusted, BothFail),
        ("export PGCHANNELBINDING=require", trusted, BothFail),
        ("export PGSSLMODE=disable", "postgres://tls@localhost:$P/postgres", BothFail),
        (own_certificate, "postgres://client@localhost:$P/postgres", BothPass),
        (r"printf '# note\r\nlocalhost:*:*:md5:sec\\ret:more\r\n' >~/.pgpass", md5, BothPass),
        (r"printf '*:*:*:*:wrong\n*:*:*:md5:secret' >~/.pgpass", md5, BothFail),
        ("echo 127.0.0.1:$P:*:md5:secret >~/.pgpass", md5, BothFail),
        ("echo '*:*:*:md5:secret ' >~/.pgpass", md5, BothFail),
        ("echo '*:*:*:md5:secret' >~/.pgpass; chmod 604 ~/.pgpass", md5, BothFail),
        ("echo '*:*:*:md5:secret' >~/named; export PGPASSFILE=~/named", md5, BothPass),
        (r"printf '\xEF\xBB\xBF*:*:*:md5:secret' >~/.pgpass", md5, OnlyWePass("`.pgpass` may have a byte-order mark")),
        ("export PGSERVICE=absent", trusted, OnlyWePass("service files and their variables are not read")),
    ] {
        compare(server, setup, target, PSQL, verdict);
    }
}

#[test]
#[rustfmt::skip]
fn a_standby_beside_psql() {
    let Some(server) = postgres::standby() else { return };
    for (attributes, verdict) in [
        ("any", BothPass), ("read-only", BothPass), ("standby", BothPass), ("prefer-standby", BothPass),
        ("read-write", BothFail), ("primary", BothFail),
    ] {
        compare(server, ":", &format!("postgres://postgres@localhost:$P?target_session_attrs={attributes}"), PSQL, verdict);
    }
}

/// That client takes no URL, so each row has its options too.
#[test]
#[rustfmt::skip]
fn beside_the_mariadb_client() {
    let (Some(alone), Some(galera)) = (mysql::mariadb(), mysql::galera()) else { return };
    for (server, rest, options, verdict) in [
        (alone, "app:secret@localhost:$P/app", "-u app -psecret app", BothPass),
        (alone, "app:wrong@localhost:$P", "-u app -pwrong", BothFail),
        (alone, "app:secret@localhost:$P/absent", "-u app -psecret absent", BothFail),
        (alone, "weak:secret@localhost:$P/app", "-u weak -psecret app", BothFail),
        (alone, "plus:a+b@localhost:$P", "-u plus -pa+b", BothPass),
        (alone, "expired:secret@localhost:$P", "-u expired -psecret", BothFail),
        (alone, "secure:secret@localhost:$P", "-u secure -psecret", BothFail),
        (alone, "secure:secret@localhost:$P?ssl-cert=client.pem&ssl-key=client.key", "-u secure -psecret --ssl-cert client.pem --ssl-key client.key", BothPass),
        (alone, "app:secret@localhost:$P?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem", "-u app -psecret --ssl-verify-server-cert --ssl-ca ca.pem", BothPass),
        (alone, "app:secret@localhost:$P?ssl-mode=VERIFY_IDENTITY&ssl-ca=other.pem", "-u app -psecret --ssl-verify-server-cert --ssl-ca other.pem", BothFail),
        (alone, "localhost:$P/absent", "absent", OnlyWePass(NO_USER)),
        (alone, "app:secret@localhost:$P/absent?createDatabaseIfNotExist=true", "-u app -psecret absent", OnlyWePass(OTHER_DRIVERS)),
        (alone, "ed:secret@localhost:$P", "-u ed -psecret", OnlyTheClientPasses("some ways of logging in are not supported")),
        (galera, "app:secret@localhost:$P/app", "-u app -psecret app", BothFail),
        (galera, "localhost:$P", "", OnlyWePass(NO_USER)),
    ] {
        let client = format!("mariadb --no-defaults --protocol tcp -h localhost -P $P -e begin {options}");
        compare(server, ":", &format!("mysql://{rest}"), &client, verdict);
    }
}

#[test]
#[rustfmt::skip]
fn beside_redis_cli() {
    let (Some(alone), Some(others)) = (redis::shared(), redis::node_and_sentinel()) else { return };
    let get = r#"redis-cli -e -u "$URL" get key"#;
    let over_tls = r#"redis-cli -e -u "$URL" --cacert ca.pem --cert client.pem --key client.key get key"#;
    let in_cluster = "redis-cli -e -c -p $P get key";
    let of_master = |name| format!("redis-cli -e -p $(redis-cli -p $R sentinel get-master-addr-by-name {name} | tail -n 1) get key");
    let serves_no_data = OnlyWePass("`redis://` passes with a warning on a Sentinel, or on a node whose cluster is down");
    for (server, target, client, verdict) in [
        (alone, "redis://default:secret@localhost:$P/3", get, BothPass),
        (alone, "redis://secret@localhost:$P", get, BothPass),
        (alone, "redis://reader:other@localhost:$P", get, BothPass),
        (alone, "redis://reader:wrong@localhost:$P", get, BothFail),
        (alone, "redis://localhost:$P", get, BothFail),
        (alone, "redis://localhost:$R", get, BothFail),
        (alone, "redis://secret@localhost:$P/messages", get, BothPass),
        (alone, "rediss://secret@localhost:$Q", get, BothFail),
        (alone, "rediss://secret@localhost:$Q/0?ssl_ca_certs=ca.pem&ssl_certfile=client.pem&ssl_keyfile=client.key", over_tls, BothPass),
        (alone, "redis://secret@localhost:$P/99", get, OnlyTheClientPasses("a refused database or password is a failure")),
        (others, "redis://secret@localhost:$S", get, OnlyTheClientPasses("a refused database or password is a failure")),
        (alone, "redis://app:other@localhost:$P", get, OnlyWePass("rights on keys and tables are not tried")),
        (others, "redis://localhost:$P", get, serves_no_data),
        (others, "redis://localhost:$R", get, serves_no_data),
        (others, "redis+cluster://localhost:$P", in_cluster, BothFail),
        (others, "redis+sentinel://localhost:$R/up", &of_master("up"), BothPass),
        (others, "redis+sentinel://localhost:$R/down", &of_master("down"), BothFail),
    ] {
        compare(server, ":", target, client, verdict);
    }
}

#[test]
#[rustfmt::skip]
fn beside_pymongo() {
    let (Some(alone), Some(set)) = (mongodb::shared(), mongodb::replica_set()) else { return };
    for (server, rest, verdict) in [
        (alone, "localhost:$P", BothPass),
        (alone, "localhost:$P/?replicaSet=rs0", BothFail),
        (alone, "localhost:$P/?w=majority;replicaSet=rs0", BothFail),
        (alone, "localhost:$P/?loadBalanced=true", BothFail),
        (alone, "localhost:$P/?tls=true", BothFail),
        (alone, "localhost:$Q", BothFail),
        (alone, "localhost:$Q/?directConnection=true", BothPass),
        (alone, "localhost:$Q/?directConnection=true&replicaSet=set", BothFail),
        (alone, "nobody:wrong@localhost:$P", OnlyWePass("credentials are not tried")),
        (alone, "localhost:$P,localhost:$R", OnlyWePass("a server that stands alone counts among several hosts")),
        (set, "localhost:$P/?replicaSet=rs0", BothPass),
        (set, "localhost:$P/?replicaSet=other", BothFail),
        (set, "localhost:$Q", BothPass),
        (set, "localhost:$R,localhost:$Q/?replicaSet=rs0", BothPass),
        (set, "localhost:$Q/?directConnection=true&replicaSet=other", BothFail),
        (set, "localhost:$P/?tlsCAFile=ca.pem&replicaSet=rs0", BothFail),
        (set, "localhost:$P/?tlsCAFile=ca.pem&directConnection=true", BothPass),
        (set, "localhost:$P/?tlsCAFile=ca.pem", OnlyWePass("a lone host that is the primary passes with a warning")),
    ] {
        // A driver fails only at its time limit, which must be long where it is to pass.
        let limit = if verdict.expected().1 { 60_000 } else { 700 };
        let program = format!("import sys, pymongo; pymongo.MongoClient(sys.argv[1], serverSelectionTimeoutMS={limit}).admin.command('ping')");
        let client = format!(r#"{INSTALLED}/python/bin/python -c "{program}" "$URL""#);
        compare(server, ":", &format!("mongodb://{rest}"), &client, verdict);
    }
}
