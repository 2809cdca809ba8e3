//! Ends the suite, and names the test, if one blocks where `until` cannot see it: in `accept`, `recv` or `wait`.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// Well above the limit of `until`, whose failure says more and spares the other tests.
const LIMIT: Duration = Duration::from_secs(600);

thread_local! {
    /// Each test has a thread of its own, whose end drops this.
    static STILL_RUNNING: Sender<()> = start();
}

/// The time counts from a test's first call.
pub fn watch_this_test() {
    STILL_RUNNING.with(|_| ());
}

fn start() -> Sender<()> {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let (still_running, end) = channel();
    std::thread::spawn(move || {
        if end.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // Past the harness, which holds a test's output until its end.
            let _ = writeln!(std::io::stderr(), "FAILED: {test} has hung for {LIMIT:?}");
            std::process::exit(1);
        }
    });
    still_running
}
