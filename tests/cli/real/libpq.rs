//! What libpq reads besides a URL: its pairs of keywords, its variables and `.pgpass`.

use super::postgres::shared;
use super::{Assert, Server};
use crate::fixture::*;

#[test]
fn keywords_stand_for_a_url() {
    let Some(server) = shared() else { return };
    server.assert_ready(
        r#""host=localhost port = $P user=scram password='p@ss/wörd' dbname=postgres""#,
    );
    server.assert_waits(
        r#""host=$PWD port=$P user=postgres dbname='a b'""#,
        r#"database "a b" does not exist"#,
    );
}

#[test]
fn pghost_and_pgport_fill_only_the_gaps() {
    let Some(server) = shared() else { return };
    for (variables, url) in [
        ("PGHOST=localhost PGPORT=$P", "postgres://postgres@"),
        ("PGHOST=$PWD PGPORT=$P", "user=postgres"),
        (
            "PGHOST=localhost,localhost PGPORT=$Q,$P",
            "postgres://postgres@/postgres",
        ),
        ("PGHOST=/absent PGPORT=$P", "postgres://postgres@localhost"),
        ("PGHOST=localhost PGPORT=$Q", "postgres://postgres@:$P"),
    ] {
        server
            .sh(&format!("{variables} sd -n 1 -T 0 --for {url}"))
            .success();
    }
}

/// One try as the user md5, in a home folder of its own whose `.pgpass` the `setup` makes.
fn with_pgpass(server: &Server, setup: &str) -> Assert {
    server.sh(&format!(
        "HOME=$(mktemp -dp $PWD); umask 077; {setup}; sd -n 1 -T 0 --for postgres://md5@localhost:$P/postgres"
    ))
}

#[test]
fn the_first_line_that_matches_gives_the_password() {
    let Some(server) = shared() else { return };
    let lines =
        "printf '%s\\n' '*:*:*:other:wrong' localhost:$P:postgres:md5:secret '*:*:*:*:wrong'";
    with_pgpass(server, &format!("{lines} >~/.pgpass")).success();
    with_pgpass(
        server,
        &format!("{lines} >~/named; export PGPASSFILE=~/named"),
    )
    .success();
    with_pgpass(
        server,
        &format!("{lines} >~/.pgpass; export PGPASSWORD=wrong"),
    )
    .code(1);
}

#[test]
fn the_file_may_come_from_windows() {
    let Some(server) = shared() else { return };
    for encoding in ["UTF-8", "UTF-16LE"] {
        let line = r"printf '\xEF\xBB\xBF*:*:*:md5:secret\r\n'";
        with_pgpass(
            server,
            &format!("{line} | iconv -f UTF-8 -t {encoding} >~/.pgpass"),
        )
        .success();
    }
}

#[test]
fn a_file_that_does_not_help_is_named_with_the_cause() {
    let Some(server) = shared() else { return };
    for (setup, cause) in [
        (
            "echo '*:*:*:md5:secret' >~/.pgpass; chmod 640 ~/.pgpass",
            "chmod 600",
        ),
        (
            "echo '127.0.0.1:*:*:md5:secret' >~/.pgpass",
            "no line for localhost:",
        ),
        (
            "echo '*:*:*:md5:secret ' >~/.pgpass",
            ".pgpass, with white space around it",
        ),
        ("mkfifo ~/.pgpass", "not a plain file"),
        ("export PGPASSFILE=absent", "absent: no such file"),
    ] {
        with_pgpass(server, setup)
            .code(1)
            .stderr(contains(cause).and(contains("secret").not()));
    }
}
