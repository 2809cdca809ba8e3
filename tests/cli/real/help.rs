//! The examples of the help that wait for a database.

use super::{postgres, redis};
use crate::fixture::*;
use crate::help::{example, local_program};

/// Runs `line` in a folder with a `./migrate`, and with the shared PostgreSQL in `DATABASE_URL`.
fn run(line: &str) -> Option<Assert> {
    let url = postgres::shared()?.sh("printf postgres://plain:secret@localhost:$P/postgres");
    let url = String::from_utf8(url.success().get_output().stdout.clone()).unwrap();
    let fixture = Fixture::new();
    local_program(&fixture, "migrate", "echo migrated");
    Some(fixture.sh(&format!("export DATABASE_URL={url}; {line}")))
}

#[test]
fn the_database_comes_before_the_migration() {
    if let Some(ended) = run(example("-h", "DATABASE_URL")) {
        ended.success().stdout("migrated\n");
    }
}

#[test]
fn so_do_a_database_and_a_cache() {
    let Some(cache) = redis::shared() else { return };
    let line = example("servers", "postgres://")
        .replace("postgres://app:secret@db/app", "$DATABASE_URL")
        .replace("cache", "app:other@localhost:$P");
    if let Some(ended) = run(&format!("{}; {line}", cache.settings)) {
        ended.success().stdout("migrated\n");
    }
}

#[test]
fn a_query_waits_for_its_table() {
    let (Some(server), Some(cache)) = (postgres::shared(), redis::shared()) else {
        return;
    };
    let psql = "psql -h localhost -p $P -U postgres";
    let create = format!("{psql} -c 'create database help owner plain'");
    server.sh(&create).success();
    let url = "postgres://plain:secret@localhost:$P/help";
    let line = example("servers", "--query").replace("cache", "app:other@localhost:$P");
    let settings = &cache.settings;
    let mut wait = server.begin(&format!("export DATABASE_URL={url}; {settings}; {line}"));
    wait.await_stderr("does not exist");
    let migrate = format!("psql {url} -c 'create table migrations as select 42'");
    server.sh(&migrate).success();
    wait.finish().success();
}
