//! A real PostgreSQL, waited for with `--tcp` and its own client in place of `--for`.

use nix::sys::signal::Signal;

use crate::fixture::*;
use crate::server::Port;

const TOOLS: &str = "PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH";

#[test]
fn waits_for_it_to_start_and_gives_up_when_it_dies() {
    if !available("PostgreSQL", "ls /usr/lib/postgresql/*/bin/initdb") {
        return;
    }
    let fixture = Fixture::new();
    // It refuses to run as root.
    let user = "$([ $(id -u) != 0 ] || echo setpriv --reuid 65534 --regid 65534 --clear-groups)";
    fixture
        .sh(&format!(
            "{TOOLS}; chmod 777 .; {user} initdb --no-sync -A trust -U app -D data"
        ))
        .success();
    let port = Port::reserved();
    let settings = format!(
        "{TOOLS}; export PGHOST=127.0.0.1 PGPORT={} PGUSER=app PGDATABASE=postgres",
        port.number
    );
    let wait_for = |server: &Running| {
        let checks = format!(
            "--tcp $PGHOST:$PGPORT -c pg_isready --while-pid {}",
            server.pid()
        );
        let run = fixture.start(&format!(
            "{settings}; sd -t 0 {checks} -- psql -Atc 'select 6 * 7'"
        ));
        run.await_stderr("connection refused");
        run
    };
    let start = |gate: &str, options: &str| {
        fixture.start(&format!(
            "{settings}; await {gate}; exec {user} postgres -D data -h $PGHOST -k '' -F {options}"
        ))
    };

    let mut server = start("go", "");
    let mut run = wait_for(&server);
    fixture.write("go", "");
    run.finish().success().stdout("42\n");
    server.signal(Signal::SIGINT);
    server.finish().success();

    let server = start("again", "-c shared_preload_libraries=missing");
    let mut run = wait_for(&server);
    fixture.write("again", "");
    run.finish()
        .code(1)
        .stdout("")
        .stderr(contains(format!("process {} has ended", server.pid())));
}
