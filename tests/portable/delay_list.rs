//! A list for `-d`.

use crate::fixture::*;

/// `variables` stand before the command.
fn plan(variables: &str, options: &str) -> Value {
    let fixture = Fixture::new();
    fixture
        .sh(&format!("{variables} sd --report - --plan {options} >plan"))
        .success();
    fixture.json("plan")
}

#[test]
fn a_run_takes_the_delays_in_turn_and_then_the_last_again() {
    let report = Fixture::new().report("-n 5 -d 3ms,1ms,200ms false");
    assert_eq!(report["schedule"], "list");
    assert_eq!(
        history(&report, "delay_ms"),
        json!([3.0, 1.0, 200.0, 200.0, null])
    );
}

#[test]
fn the_default_bounds_clip_no_delay() {
    let delays = &plan("", "-n 5 -d '1s, 1h, 2ms, 0s'")["delays_ms"];
    assert_eq!(delays, &json!([1000.0, 3_600_000.0, 2.0, 1.0]));
}

#[test]
fn there_is_no_jitter_unless_it_is_asked_for() {
    let listed = json!([1000.0, 5000.0]);
    assert_eq!(plan("", "-n 3 -d 1s,5s")["sampled_ms"], listed);
    assert_ne!(
        plan("", "-n 3 -d 1s,5s --jitter 0.5 --seed 1")["sampled_ms"],
        listed
    );
}

#[test]
fn a_worker_starts_the_list_over_after_work() {
    let delays = &plan("", "--worker -d 1s,5s --plan=0,0,0,2,0")["delays_ms"];
    assert_eq!(delays, &json!([1000.0, 5000.0, 5000.0, 1000.0, 5000.0]));
}

#[test]
fn the_variable_may_be_a_list_and_gives_way_to_flags() {
    for (options, expected) in [
        ("", [1000.0, 5000.0]),
        ("-s linear", [100.0, 200.0]),
        ("--factor 3", [100.0, 300.0]),
        ("--max-delay 2s", [100.0, 200.0]),
    ] {
        let plan = plan("SMARTDELAY_DELAY=1s,5s", &format!("-n 3 {options}"));
        assert_eq!(plan["delays_ms"], json!(expected), "{options}");
    }
}

#[test]
fn variables_give_way_to_a_list() {
    let plan = plan(
        "SMARTDELAY_SCHEDULE=linear SMARTDELAY_MAX_DELAY=2s",
        "-n 3 -d 1s,5s",
    );
    assert_eq!(plan["delays_ms"], json!([1000.0, 5000.0]));
}

#[test]
fn a_malformed_or_contradicted_list_is_refused() {
    for (script, cause) in [
        ("sd -d 1,5s ran", "decimal point"),
        ("sd -d 1m,5 ran", "each delay of a list its unit"),
        ("sd -d 1m,,5m ran", "a delay is missing"),
        ("sd -d 1m,5x ran", "unknown unit"),
        ("sd -d 1m,5m -s fixed ran", "--schedule selects fixed"),
        ("sd -d 1m,5m --factor 2 ran", "--factor selects exponential"),
        ("sd -d 1m,5m --max-delay 2m ran", "longer than --max-delay"),
        ("sd -d 5m,1m --min-delay 2m ran", "longer than --delay"),
        (
            "SMARTDELAY_DELAY=1s,2s SMARTDELAY_SCHEDULE=fixed sd ran",
            "does not go with SMARTDELAY_SCHEDULE",
        ),
    ] {
        assert_refused(script, cause);
    }
}
