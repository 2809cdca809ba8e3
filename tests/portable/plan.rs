//! `--plan`, and through it the contract's tables of delays and each mode's defaults.

use crate::fixture::*;

fn plan_in(environment: &str, options: &str) -> Value {
    let output = sh(&format!("{environment} sd --plan --report - {options}"))
        .success()
        .get_output()
        .stdout
        .clone();
    serde_json::from_slice(&output).unwrap()
}

fn delays_in(environment: &str, options: &str) -> String {
    let delays: Vec<f64> =
        serde_json::from_value(plan_in(environment, options)["delays_ms"].take()).unwrap();
    delays
        .iter()
        .map(f64::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

fn delays(options: &str) -> String {
    delays_in("", options)
}

#[test]
fn fibonacci_from_each_start() {
    let from = |start| {
        delays(&format!(
            "-d 1ms --max-delay 1h -n 14 --jitter 0 {start} true"
        ))
    };
    assert_eq!(from(""), "1 2 3 5 8 13 21 34 55 89 144 233 377");
    assert_eq!(
        from("--fib-start 1"),
        "2 3 5 8 13 21 34 55 89 144 233 377 610"
    );
    assert_eq!(
        from("--fib-start 3"),
        "4 5 9 14 23 37 60 97 157 254 411 665 1076"
    );
}

#[test]
fn adaptive_in_each_style() {
    let worker = |options| delays(&format!("--worker --plan=0,0,0,1,0,1,1,1 {options}"));
    assert_eq!(worker(""), "256 512 1024 512 1024 512 256 128");
    assert_eq!(worker("--adapt step"), "228 328 428 328 428 328 228 128");
    assert_eq!(
        worker("--adapt hybrid"),
        "256 512 1024 924 1024 924 462 231"
    );
    assert_eq!(
        worker("--adapt hybrid --target 5-10 --plan=0,2,7,7,20,20,7"),
        "256 512 512 512 412 206 206"
    );
    assert_eq!(delays("--plan=1,0,0,3 true"), "100 200 400 200");
    assert_eq!(delays("--step 30ms -n 4 true"), "100 130 160");
}

#[test]
fn rate_is_planned_with_its_own_delays_as_the_time_that_passed() {
    // The roots of 100 × 100, 100 × (100 + 100) and 100 × (100 + 100 + 141.4), and then nine items
    // in that time and 184.8 ms more.
    let planned = delays("--worker --adapt rate -d 100ms --plan=0,0,0,8");
    assert_eq!(planned, "100 141.421 184.775 76.463");
}

#[test]
fn rate_keeps_within_the_bounds() {
    let options = "--worker --adapt rate -d 100ms --min-delay 50ms --max-delay 120ms";
    assert_eq!(delays(&format!("{options} --plan=0,0,999")), "100 120 50");
}

#[test]
fn rate_is_refused_where_it_cannot_apply() {
    for (options, cause) in [
        ("", "--adapt rate needs --worker"),
        ("--file x --", "--adapt rate needs --worker"),
        ("--worker --idle-on 3 --step 1s", "--step does not apply"),
        (
            "--worker --idle-on 3 --target 1-2",
            "--target does not apply",
        ),
        (
            "--worker --idle-on 3 -s fixed",
            "--adapt is for the adaptive",
        ),
    ] {
        assert_refused(&format!("sd --adapt rate {options} ran"), cause);
    }
}

#[test]
fn the_plain_schedules() {
    assert_eq!(delays("-s exponential -n 5 true"), "100 200 400 800");
    assert_eq!(delays("--factor 1.5 -n 5 true"), "100 150 225 337.5");
    assert_eq!(delays("-s linear -n 5 true"), "100 200 300 400");
    assert_eq!(
        plan_in("", "-s fixed -n 3 true")["sampled_ms"],
        json!([100.0, 100.0])
    );
    assert_eq!(
        delays("--worker -s linear --plan=0,0,0,2,0"),
        "128 256 384 128 256"
    );
}

#[test]
fn each_mode_has_its_defaults() {
    assert_eq!(delays("true"), "100 200 300 500 800 1300 2100 3400 5000");
    assert_eq!(
        delays("-f x"),
        format!("100 200 300 500 800 {}100", "1000 ".repeat(58))
    );
    assert_eq!(
        delays("--worker -n 10"),
        "256 512 1024 2048 4096 8192 16384 32768 32768"
    );
    assert_eq!(
        delays("--worker --plan=1,1,1,1,1,1,1,1"),
        "64 32 16 8 4 2 1 1"
    );
    assert_eq!(delays("--plan=0,1,1,1,1 true"), "100 50 25 12.5 12.5");
    assert_eq!(delays("-n unlimited true").split(' ').count(), 10_000);
}

#[test]
fn a_default_gives_way_to_what_was_set() {
    assert_eq!(delays("--max-delay 20ms -n 3 true"), "20 20");
    assert_eq!(
        delays("--min-delay 10s -n 8 -f x"),
        "10000 20000 30000 50000 80000 100000 100000"
    );
    assert_eq!(delays("-d 0 -n 3 true"), "1 2");
    assert_eq!(
        delays_in(
            "SMARTDELAY_DELAY=1s SMARTDELAY_SCHEDULE=linear",
            "-n 5 true"
        ),
        "1000 2000 3000 4000"
    );
    assert_eq!(
        delays_in("SMARTDELAY_DELAY=1s", "--max-delay 150ms -n 3 true"),
        "100 150"
    );
    assert_eq!(
        delays_in("SMARTDELAY_MAX_DELAY=1ms", "-d 1s -n 3 true"),
        "1000 2000"
    );
    assert_eq!(
        delays_in("SMARTDELAY_SCHEDULE=fixed", "--factor 3 -n 3 true"),
        "100 300"
    );
    assert_eq!(
        plan_in("SMARTDELAY_JITTER=0", "-n 3 true")["sampled_ms"],
        json!([100.0, 200.0])
    );
}

#[test]
fn a_reported_seed_repeats_the_run() {
    let options = "-d 2ms -n 4 --fib-start random --jitter 0.5";
    let report = Fixture::new().report(&format!("{options} false"));
    let plan = plan_in("", &format!("{options} --seed {} false", report["seed"]));
    assert_eq!(
        plan["sampled_ms"].as_array().unwrap()[..],
        history(&report, "delay_ms").as_array().unwrap()[..3]
    );
    assert_ne!(plan["sampled_ms"], plan["delays_ms"]);
}

#[test]
fn the_table_folds_repeats_and_runs_nothing() {
    sh("sd --plan -d 1s --max-delay 2s -n 6 echo ran")
        .success()
        .stdout(
            "\
after attempt    delay  with jitter         total
            1    1.00s  800ms-1.00s         1.00s  ###############
          2-5    2.00s  1.60s-2.00s         9.00s  ############################## x4
fibonacci: 6 attempts, with 9.00s of delay
",
        );
}

#[test]
fn a_long_table_leaves_out_rows_that_hardly_differ_and_says_so() {
    let ended = sh("sd --worker --adapt rate --plan").success();
    let table = String::from_utf8_lossy(&ended.get_output().stdout);
    assert!(table.lines().count() < 50, "{table}");
    assert!(table.contains("rows left out"), "{table}");
}

#[test]
fn work_that_follows_plan_after_a_space_is_not_taken_for_the_command() {
    assert_refused("sd --worker --plan 0,0,9", "write --plan=0,0,9");
}

#[test]
fn the_plan_leaves_room_before_the_deadline_as_a_run_does() {
    assert_eq!(delays("-t 140ms -d 45ms -s fixed false"), "45 45");
}

#[test]
fn a_workers_plan_has_no_round_at_the_deadline() {
    assert_eq!(delays("--worker -t 1s -s fixed -d 300ms"), "300 300 300");
}
