//! `--query`.

use super::{Server, mysql, postgres, redis};
use crate::fixture::*;

const POSTGRES: &str = "postgres://postgres@localhost:$P/postgres";
const MARIADB: &str = "mysql://app:secret@localhost:$P/app";
const REDIS: &str = "redis://:secret@localhost:$P";

fn sql_servers() -> Vec<(&'static Server, &'static str)> {
    let servers = [
        (postgres::shared(), POSTGRES),
        (mysql::mariadb(), MARIADB),
        (mysql::mysql(), "mysql://root@localhost:$P/mysql"),
    ];
    let running = |(server, url): (Option<_>, _)| Some((server?, url));
    servers.into_iter().filter_map(running).collect()
}

fn asking(url: &str, query: &str) -> String {
    format!("'{}' --query \"{query}\"", url.replace("$P", "'$P'"))
}

#[test]
fn sql_passes_on_a_row_whose_first_value_is_true() {
    for (server, url) in sql_servers() {
        for query in [
            "select true;",
            "select 0.5, 0",
            "select 'f'",
            "select ''",
            "select null union all select 1 union all select 0",
        ] {
            server.assert_ready(&asking(url, query));
        }
    }
}

#[test]
fn the_first_result_of_a_procedure_counts() {
    let Some(server) = mysql::mariadb() else {
        return;
    };
    let create = "create procedure ready(answer int) begin select answer; select 0; end";
    server
        .sh(&format!("mariadb --no-defaults -h 127.0.0.1 -P $P -u app -psecret app --delimiter=// -e '{create}'"))
        .success();
    server.assert_ready(&asking(MARIADB, "call ready(1)"));
    server.assert_waits(&asking(MARIADB, "call ready(0)"), "the query gave 0");
}

#[test]
fn null_false_zero_or_no_row_fails_and_so_passes_inverted() {
    for (server, url) in sql_servers() {
        for (query, reason) in [
            ("select null, 1", "the query gave NULL"),
            ("select false", "the query gave "),
            ("select 0.00", "the query gave 0"),
            (
                "select 1 from (select 1) t where false",
                "the query gave no row",
            ),
        ] {
            server.assert_waits(&asking(url, query), reason);
            server.assert_ready(&(asking(url, query) + " --invert"));
        }
    }
}

#[test]
fn an_error_is_the_reason_and_never_passes() {
    for (server, url) in sql_servers() {
        for options in ["", " --invert"] {
            server.assert_waits(&(asking(url, "select 1 from absent") + options), "absent");
        }
    }
}

#[test]
fn an_error_after_the_first_rows_counts() {
    let Some(server) = postgres::shared() else {
        return;
    };
    server.assert_waits(
        &asking(POSTGRES, "select 9 / (3 - n) from generate_series(1, 3) n"),
        "division by zero",
    );
}

#[test]
fn a_migration_is_waited_for_with_no_client_on_the_path() {
    let Some(server) = postgres::shared() else {
        return;
    };
    let mut run = server.begin(&format!(
        "DATABASE_URL={POSTGRES} PATH= {} -t 0 -v --for env:DATABASE_URL --query 'select 1 from migrations where id = 42' -- /bin/echo served",
        binary()
    ));
    let psql = |sql| server.sh(&format!("psql {POSTGRES} -c '{sql}'")).success();
    run.await_stderr(r#"relation "migrations" does not exist"#);
    psql("create table migrations as select 41 as id");
    run.await_stderr("the query gave no row");
    psql("insert into migrations values (42)");
    run.finish().success().stdout("served\n");
}

#[test]
fn sql_cannot_write() {
    for (server, url) in sql_servers() {
        for query in [
            "create table written (n int)",
            "commit; create table written (n int)",
        ] {
            server.try_once(&(asking(url, query) + " --invert")).code(1);
        }
        server.assert_waits(&asking(url, "select 1 from written"), "exist");
    }
}

#[test]
fn a_table_is_looked_for_in_the_urls_schema() {
    let Some(server) = postgres::shared() else {
        return;
    };
    server
        .sh(&format!(
            r#"psql {POSTGRES} -c 'create schema "Shop"; create table "Shop".items as select 1'"#
        ))
        .success();
    for parameter in ["schema=Shop", "currentSchema=%22Shop%22"] {
        server.assert_ready(&asking(
            &format!("{POSTGRES}?{parameter}"),
            "select from items",
        ));
    }
}

#[test]
fn a_large_result_is_read_in_little_memory() {
    let (Some(postgres), Some(mariadb)) = (postgres::shared(), mysql::mariadb()) else {
        return;
    };
    for (server, url, query) in [
        (
            postgres,
            POSTGRES,
            "select n = 100, repeat('x', 1000000) from generate_series(1, 100) n",
        ),
        (
            postgres,
            POSTGRES,
            "select generate_series(1, 100000000000)",
        ),
        // Each row is more than one packet.
        (
            mariadb,
            MARIADB,
            "select seq = 4, repeat('x', 15000000), repeat('x', 15000000) from seq_1_to_4",
        ),
        (mariadb, MARIADB, "select seq from seq_1_to_100000000000"),
    ] {
        // A command that follows the wait takes over the process, and the peak is counted anew. So
        // it is read beside a second check that never passes.
        let run = server.begin(&format!(
            "exec sd -t 0 -T 0 -v -d 1h --for {} --next --file never",
            asking(url, query)
        ));
        run.await_stderr("attempt 1");
        assert!(!run.stderr().contains("localhost"), "{}", run.stderr());
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.pid())).unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        let kibibytes: u32 = peak.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kibibytes < 25_000, "{kibibytes} KiB for {query}");
    }
}

#[test]
fn a_slow_query_ends_at_the_limit_on_the_server_too() {
    let (Some(postgres), Some(mariadb)) = (postgres::shared(), mysql::mariadb()) else {
        return;
    };
    for (server, url, query, running) in [
        (
            postgres,
            POSTGRES,
            "select pg_sleep(999)",
            "select 1 from pg_stat_activity where query like 'select pg_sleep%'",
        ),
        (
            mariadb,
            MARIADB,
            "select benchmark(1e15, md5(1))",
            "select 1 from information_schema.processlist where info like 'select benchmark%'",
        ),
    ] {
        server
            .sh(&format!("sd -n 1 -T 1s --for {}", asking(url, query)))
            .code(1)
            .stderr(contains("timed out"));
        server
            .sh(&format!("sd -t 60 --invert --for {}", asking(url, running)))
            .success();
    }
}

#[test]
fn no_message_or_report_shows_the_query() {
    let mut servers = sql_servers();
    servers.extend(redis::shared().map(|server| (server, REDIS)));
    for (server, url) in servers {
        for query in [
            "select from where 'SECRET'",
            "select 1 + ? or SECRET",
            "select 1 = 'SECRET",
            "config SECRET",
            "absent SECRET",
        ] {
            server
                .sh(&format!(
                    "sd -n 1 -T 0 -vv --report - --for {} 2>&1",
                    asking(url, query)
                ))
                .code(1)
                .stdout(contains("gave up").and(contains("SECRET").not()));
        }
    }
}

#[test]
fn a_redis_command_passes_unless_it_gives_nil_zero_or_nothing() {
    let Some(server) = redis::shared() else {
        return;
    };
    let url = format!("{REDIS}/5");
    server
        .sh("redis-cli -p $P -a secret -n 5 mset 'a key' 1 zero 0 blank ''")
        .success();
    for query in ["GET 'a key'", "exists zero", "keys *", "echo 00"] {
        server.assert_ready(&asking(&url, query));
    }
    for (query, reason) in [
        ("get absent", "the query gave nil"),
        ("exists absent", "the query gave 0"),
        ("get zero", "the query gave 0"),
        ("get blank", "the query gave an empty reply"),
        ("keys absent", "the query gave an empty reply"),
    ] {
        server.assert_waits(&asking(&url, query), reason);
        server.assert_ready(&(asking(&url, query) + " --invert"));
    }
    server.assert_waits(&(asking(&url, "llen zero") + " --invert"), "WRONGTYPE");
}

#[test]
fn a_line_is_sent_before_the_reply_is_awaited() {
    let Some(server) = redis::shared() else {
        return;
    };
    server.assert_ready("$P --query 'AUTH secret' --tcp-reply '^\\+OK'");
}
