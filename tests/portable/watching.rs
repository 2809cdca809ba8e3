//! What happens between attempts: `--no-watch`, `--wake-on` and `--while-pid`.

use crate::fixture::*;

#[test]
fn no_watch_leaves_the_schedule_in_charge() {
    let report = Fixture::new().report("--no-watch -s fixed -d 300ms -f x --on-retry 'touch x'");
    assert!(report["history"][1]["started_ms"].as_f64().unwrap() >= 300.0);
}

#[test]
fn wake_on_cuts_a_delay_short() {
    let long = "-d 100ms --max-delay 1h --fib-start 1000000 --wake-on spool";
    for change in ["touch spool/new", "echo >>spool/old", "rm spool"] {
        let fixture = Fixture::new();
        fixture.sh("helper mkdir spool + touch spool/old");
        let mut run = fixture.start(&format!("sd {long} helper pass-on 2"));
        run.await_stderr("next in");
        fixture.sh(change).success();
        run.finish().success();
    }
}

#[test]
fn the_end_of_the_process_ends_the_wait() {
    let fixture = Fixture::new();
    let mut server = fixture.start("sleep 1000");
    let pid = server.pid();
    let mut run = fixture.waiting(&format!("-f never --while-pid {pid} -- echo ran"));
    server.kill();
    run.finish().code(1).stdout("").stderr(contains(format!(
        "process {pid} has ended; file never: not found"
    )));
}
