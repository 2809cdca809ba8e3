//! `--start` with services as people really have them.

use super::{INSTALLED, UNPRIVILEGED, postgres};
use crate::fixture::*;
use crate::server::Port;

/// Asserts that no process has the fixture's folder as its own any more.
fn assert_nothing_runs_in(fixture: &Fixture) {
    let folder = fixture.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let is_there = |process: &std::fs::DirEntry| {
        process
            .path()
            .join("cwd")
            .read_link()
            .is_ok_and(|cwd| cwd.starts_with(&folder))
    };
    let left: Vec<_> = processes
        .filter(is_there)
        .map(|process| process.path())
        .collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn postgresql_under_pg_ctl_and_then_an_app_that_needs_it() {
    if !postgres::is_installed() {
        return;
    }
    let fixture = Fixture::new();
    // Held on another loopback address, the number is unlikely to be given out again.
    let port = Port::closed_on("127.0.0.2:0").unwrap();
    // It fails at once if the database is not there, and keeps a connection open.
    fixture.program("app", "psql $URL -qc 'create table t as select 42' && echo app is up && exec psql $URL -c 'select pg_sleep(1000)'");
    let script = format!(
        r#"PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH; chmod 777 .; as={UNPRIVILEGED}
        export URL=postgres://app@127.0.0.1:{port}/postgres
        $as initdb --no-sync -A trust -U app -D data >/dev/null
        sd -t 0 --start "$as pg_ctl start -W -D data -o '-F -h 127.0.0.1 -p {port} -k $PWD'" --signal INT --for $URL \
            --next --start app --says 'app is up' -- psql $URL -Atc 'table t'"#,
        port = port.number
    );
    fixture
        .sh(&script)
        .success()
        .stdout("42\n")
        .stderr(contains("database system is shut down"));
    assert_nothing_runs_in(&fixture);
}

#[test]
fn a_vite_dev_server_through_npm_run() {
    let vite = format!("{INSTALLED}/node/node_modules");
    if !available(
        "npm and Vite",
        &format!("PATH={INSTALLED}/nodejs/bin:$PATH npm --version && ls {vite}/.bin/vite"),
    ) {
        return;
    }
    let fixture = Fixture::new();
    fixture.write(
        "package.json",
        r#"{"scripts": {"dev": "vite --host 127.0.0.1 --port 0"}}"#,
    );
    fixture.write("index.html", "<h1>It works</h1>");
    let fetch = "sd -n 1 -T 0 --http 127.0.0.1:$SMARTDELAY_MATCH_PORT --http-body \"It works\"";
    let script = format!(
        r"export PATH={vite}/.bin:{INSTALLED}/nodejs/bin:$PATH FORCE_COLOR=1 npm_config_update_notifier=false
        sd -t 0 --start 'npm run dev' --says 'Local: +http://127.0.0.1:(?<PORT>\d+)/' -- sh -c '{fetch}'"
    );
    fixture.sh(&script).success();
    assert_nothing_runs_in(&fixture);
}
