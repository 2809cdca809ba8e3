//! `--retry-for`.

use crate::fixture::*;

#[test]
fn it_lifts_the_default_of_ten_attempts() {
    let report = Fixture::new().report("--retry-for 1h -s fixed -d 1ms -c 'helper pass-on 15'");
    assert_eq!(report["outcome"], "success");
    assert_eq!(report["attempts"], 15);
}

#[test]
fn no_attempt_begins_after_it_and_the_status_is_the_commands() {
    let report = Fixture::new().report("--retry-for 500ms -d 20ms -c 'exit 7'");
    assert_eq!(report["outcome"], "max_attempts");
    assert_eq!(report["exit_code"], 7);
    let starts = history(&report, "started_ms");
    let later = &starts.as_array().unwrap()[1..];
    assert!(
        later.iter().all(|start| start.as_f64() < Some(500.0)),
        "{starts}"
    );
}

#[test]
fn an_attempt_that_outlasts_it_is_not_stopped() {
    sh("sd --retry-for 10ms -c 'helper sleep 0.3 + echo done'")
        .success()
        .stdout("done\n");
    sh("sd --retry-for 10ms -c 'helper sleep 0.3 + echo done + exit 7'")
        .code(7)
        .stdout("done\n");
}

#[test]
fn a_wait_gives_up_with_status_1() {
    sh("sd --retry-for 100ms -f absent -- echo ran")
        .code(1)
        .stdout("")
        .stderr(contains("gave up"));
}

#[test]
fn the_other_limits_still_hold() {
    assert_eq!(
        Fixture::new().report("--retry-for 1h -n 2 -d 1ms false")["attempts"],
        2
    );
    sh("sd --retry-for 1h -t 100ms sleep 600").code(124);
}

#[test]
fn a_retry_after_beyond_it_is_not_waited_out() {
    sh(r"sd --retry-for 10m --retry-after-match 'in (\w+)' -c 'helper echo in 1h + exit 7'")
        .code(7)
        .stderr(contains("gave up after 1 attempt"));
}

#[test]
fn the_plan_shortens_the_last_delay() {
    let fixture = Fixture::new();
    fixture
        .sh("sd --plan --report - -s fixed -d 40s --retry-for 100s -f x >plan")
        .success();
    assert_eq!(
        fixture.json("plan")["delays_ms"],
        json!([40000.0, 40000.0, 19950.0])
    );
}

#[test]
fn a_worker_is_pointed_to_its_own_limit() {
    assert_refused("sd --worker --idle-on 3 --retry-for 1m ran", "use -t");
}

#[test]
fn a_hint_names_it_only_when_the_default_attempts_run_out() {
    let hint = || contains("--retry-for");
    sh("sd -s fixed -d 1ms false").code(1).stderr(hint());
    for script in [
        "sd -s fixed -d 1ms -n 10 false",
        "SMARTDELAY_MAX_ATTEMPTS=10 sd -s fixed -d 1ms false",
        "sd --retry-for 10ms false",
        "sd --stop-on 1 false",
        "sd -q -s fixed -d 1ms false",
    ] {
        sh(script).code(1).stderr(hint().not());
    }
}
