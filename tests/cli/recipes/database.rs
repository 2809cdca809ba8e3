//! The examples that wait for a database, against a real PostgreSQL.

use super::page::{README, assert_as_shown, block_after, example_after, recipe, translations};
use super::project::Project;
use crate::fixture::*;
use crate::server::Port;

const ENTRYPOINT: &str = "An entrypoint that waits for its database";
const FOR_THE_TESTS: &str = "PostgreSQL for the length of the tests";
const REFUSES_LOGINS: &str = "the database system is not accepting connections";

/// A project with a cluster in `data`, which has the user and the database `app`. No server runs yet.
struct Database {
    project: Project,
    port: Port,
}

impl Database {
    fn new() -> Option<Self> {
        if !available("PostgreSQL", "ls /usr/lib/postgresql/*/bin/initdb") {
            return None;
        }
        let database = Self {
            project: Project::new(),
            port: Port::reserved(),
        };
        // The server refuses to be root.
        let run_tool = r#"exec $([ $(id -u) != 0 ] || echo setpriv --reuid 65534 --regid 65534 --clear-groups) \
            $(ls -d /usr/lib/postgresql/*/bin | tail -n 1)/${0##*/} "$@""#;
        for tool in ["initdb", "postgres", "pg_ctl", "psql", "pg_isready"] {
            database.project.fixture.program(tool, run_tool);
        }
        let create = r#"chmod 777 .; echo secret >password
            initdb --no-sync -U app --pwfile password --auth-local trust --auth-host scram-sha-256 -D data
            printf '%s\n' "listen_addresses = '127.0.0.1'" "unix_socket_directories = '$PWD'" \
                'fsync = off' 'hot_standby = off' >>data/postgresql.conf
            echo 'create database app' | postgres --single -D data postgres"#;
        database.sh(create).success();
        Some(database)
    }

    fn start(&self, script: &str) -> Running {
        let port = self.port.number;
        let script = script.replace("@localhost/", "@localhost:$PGPORT/");
        self.project.fixture.start(&format!(
            "set -e; export PGPORT={port} DATABASE_URL=postgres://app:secret@localhost:{port}/app\n{script}"
        ))
    }

    fn sh(&self, script: &str) -> Assert {
        self.start(script).finish()
    }

    /// The server is in a session of its own, and so outlives the script.
    fn start_server(&self, options: &str) {
        self.sh(&format!("pg_ctl start -D data -l log {options}"))
            .success();
    }

    fn stop_server(&self) -> Assert {
        self.sh("pg_ctl stop -D data -m fast")
    }

    /// From its next start the server recovers, and refuses logins, until `end_recovery`.
    fn require_recovery(&self) {
        self.project.fixture.write("data/standby.signal", "");
    }

    fn end_recovery(&self) {
        // With no wait: a recipe may stop the server again before pg_ctl has seen it promoted.
        self.sh("pg_ctl promote --no-wait -D data").success();
    }

    /// Starts an entrypoint as a container does, with a `CMD` that fails unless it can run `query`.
    fn start_container(&self, entrypoint: &str, query: &str) -> Running {
        self.start(&format!(
            "set -- psql $DATABASE_URL -Atc '{query}'\n{entrypoint}"
        ))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // It may not be running.
        self.stop_server().status();
    }
}

#[test]
fn the_readme_migrates_once_the_file_and_the_database_are_there() {
    let Some(database) = Database::new() else {
        return;
    };
    let mut run = database.start(&example_after(README, "**Wait**").script);
    run.await_stderr("file seed.sql: not found; postgres localhost:");
    database.project.fixture.write("seed.sql", "");
    run.await_stderr("of 60s): postgres localhost:");
    assert!(database.project.calls().is_empty());
    database.start_server("");
    run.finish().success();
    assert_eq!(database.project.calls(), ["migrate"]);
}

#[test]
fn the_readme_supervises_a_makefile() {
    if !available("make", "make --version") {
        return;
    }
    let Some(database) = Database::new() else {
        return;
    };
    let project = &database.project;
    let (_, makefile) = block_after(README, "**Start**");
    project
        .fixture
        .write("Makefile", project.localise(makefile));
    project.program(
        "run-tests",
        "pg_isready -qh localhost && echo 12 tests passed",
    );
    let example = example_after(README, &format!("{makefile}```"));

    let ended = database
        .sh(&format!("exec 2>&1\n{}", example.script))
        .success();
    assert_as_shown(&example, &ended.get_output().stdout);
    assert!(!project.fixture.any_alive("pids"));
    assert!(!project.fixture.exists("data/postmaster.pid"));
}

#[test]
fn the_entrypoint_waits_out_the_temporary_server_of_the_image() {
    let Some(database) = Database::new() else {
        return;
    };
    database.start_server(r#"-o "-c listen_addresses=''""#);
    // The shortcuts that the recipe warns of pass already.
    database
        .sh("pg_isready -h $PWD; sd -t 0 --log log 'ready to accept connections'")
        .success();
    let mut container = database.start_container(&recipe(ENTRYPOINT).script, "table seeded");
    container.await_stderr("connection refused");

    database
        .sh("psql -h $PWD -U app -c 'create table seeded as select 42'")
        .success();
    database.stop_server().success();
    assert!(container.is_running());
    database.start_server("");
    container.finish().success().stdout("42\n");
}

#[test]
fn the_entrypoint_waits_out_a_recovery() {
    let Some(database) = Database::new() else {
        return;
    };
    database.require_recovery();
    database.start_server("");
    let mut container = database.start_container(&recipe(ENTRYPOINT).script, "select 42");
    container.await_stderr(REFUSES_LOGINS);
    // The shortcut that the recipe warns of passes already.
    database
        .sh("sd -n 1 -T 0 --tcp $PGPORT --tcp-hold 200ms")
        .success();
    database.end_recovery();
    container.finish().success().stdout("42\n");
}

#[test]
fn a_started_server_may_log_fatal_while_it_recovers() {
    let Some(database) = Database::new() else {
        return;
    };
    database.require_recovery();
    let mut run = database.start(&recipe(FOR_THE_TESTS).script);
    run.await_stderr(&format!("FATAL:  {REFUSES_LOGINS}"));
    database.end_recovery();
    run.finish()
        .success()
        .stderr(contains("database system is shut down"));
    assert_eq!(database.project.calls(), ["run-tests"]);
}

#[test]
fn a_server_that_cannot_start_ends_the_run_with_no_pattern() {
    let Some(database) = Database::new() else {
        return;
    };
    let fixture = &database.project.fixture;
    fixture.append("data/postgresql.conf", "no_such_setting = 1\n");
    database
        .sh(&recipe(FOR_THE_TESTS).script)
        .code(1)
        .stderr(contains("service 1 (postgres ...) failed"));
    assert!(database.project.calls().is_empty());
}

#[test]
fn the_translations_from_wait4x_pass_once_the_table_is_there() {
    let Some(database) = Database::new() else {
        return;
    };
    database.start_server("");
    let mut commands = translations("From wait4x");
    commands.retain(|command| command.contains("DATABASE_URL"));
    let [for_server, for_table] = commands[..] else {
        panic!("expected two rows for a database: {commands:?}");
    };
    database.sh(for_server).success();
    let mut run = database.start(for_table);
    run.await_stderr(r#"relation "users" does not exist"#);
    database
        .sh("psql $DATABASE_URL -c 'create table users ()'")
        .success();
    run.finish().success();
}
