//! `--start` with services as people really have them.

use super::{INSTALLED, UNPRIVILEGED, assert_nothing_runs_in, postgres, redis};
use crate::fixture::*;
use crate::server::Port;

#[test]
fn postgresql_under_pg_ctl_and_then_an_app_that_needs_it() {
    if !postgres::is_installed() {
        return;
    }
    let fixture = Fixture::new();
    let port = Port::reserved();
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

#[test]
fn of_two_runs_with_redis_on_one_port_the_one_that_tested_the_others_fails() {
    if !redis::is_installed() {
        return;
    }
    let fixture = Fixture::new();
    let port = Port::reserved();
    let serve = format!("exec {} --port {}", redis::SERVE, port.number);
    let check = format!("--for redis://127.0.0.1:{}", port.number);
    // It finds the port free, but starts its server only once its tests have begun.
    let mut slower = fixture.start(&format!(
        r#"sd -t 0 --start "echo \$$ >pid; await testing; {serve}" {check} \
            -- sh -c 'touch testing; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done'"#
    ));
    fixture.await_file("pid");
    let mut faster = fixture.start(&format!(r#"sd --start "{serve}" {check} -- await done"#));
    slower
        .finish()
        .code(1)
        .stderr(contains("Address already in use"))
        .stderr(contains("another program has passed its checks"));
    fixture.write("done", "");
    faster.finish().success();
    assert_nothing_runs_in(&fixture);
}
