//! `--triage` in a run. Which output gets which verdict is tested beside the rules.

use crate::fixture::*;

const QUICKLY: &str = "-d 1ms --max-delay 1ms";
const MISSING: &str = "warn HTTP 404 for secret-name + exit 9";
const DOWN: &str = "warn HTTP 503 + exit 9";
const APT_WARNS: &str =
    "warn 'W: Failed to fetch http://localhost/InRelease  503  Service Unavailable'";

/// The report of a run whose command does these steps.
fn run(options: &str, steps: &str) -> Value {
    Fixture::new().report(&format!("{QUICKLY} {options} helper {steps}"))
}

#[test]
fn a_permanent_failure_stops_the_run_with_its_status() {
    let report = run("--triage", MISSING);
    assert_eq!(report["outcome"], "stopped");
    assert_eq!(report["exit_code"], 9);
    assert_eq!(history(&report, "triage"), json!(["permanent"]));
}

#[test]
fn the_message_names_the_cause_and_quotes_no_output() {
    sh("sd --triage helper echo HTTP 404 for secret-name + exit 9")
        .code(9)
        .stdout("HTTP 404 for secret-name\n")
        .stderr(contains(
            "helper: exit 9 (not found: will not pass on a retry)\n",
        ))
        .stderr(contains("secret").not());
}

#[test]
fn transient_failures_outlast_the_default_attempts() {
    let report = run("--triage", &format!("on 13 exit 0 + {DOWN}"));
    assert_eq!(report["outcome"], "success");
    assert_eq!(report["history"][11]["triage"], "transient");
    assert_eq!(report["history"][11]["reason"], "exit 9 (server error)");
    assert_eq!(report["history"][12].get("triage"), Some(&Value::Null));
}

#[test]
fn an_unknown_failure_has_the_default_attempts() {
    let report = run("--triage", "echo the replicas differ + exit 9");
    assert_eq!(history(&report, "triage"), json!(vec!["unknown"; 10]));
    assert_eq!(report["history"][0]["reason"], "exit 9");
}

#[test]
fn a_silent_failure_gets_a_hint_in_place_of_that_about_the_limit() {
    sh(&format!("sd --triage {QUICKLY} helper exit 22"))
        .code(22)
        .stderr(contains("hint: the command printed nothing, so --triage"))
        .stderr(contains("--retry-for").not());
}

#[test]
fn the_hint_about_silence_is_only_for_a_run_that_triage_could_not_judge() {
    for (arguments, status) in [
        ("--triage helper echo the replicas differ + exit 22", 22),
        ("--triage --stop-on 22 helper exit 22", 22),
        ("--triage --expect done helper true", 1),
        ("--triage helper pass-on 2", 0),
        ("helper exit 22", 22),
    ] {
        sh(&format!("sd -n 2 {QUICKLY} {arguments}"))
            .code(status)
            .stderr(contains("printed nothing").not());
    }
}

#[test]
fn without_the_option_there_is_no_verdict() {
    let report = run("", MISSING);
    assert_eq!(report["attempts"], 10);
    assert_eq!(report["history"][0].get("triage"), Some(&Value::Null));
}

#[test]
fn a_limit_that_is_given_holds_for_transient_failures() {
    assert_eq!(run("--triage -n 3", DOWN)["attempts"], 3);
    assert_eq!(run("--triage --retry-for 1us", DOWN)["attempts"], 1);
    for (variable, attempts) in [("MAX_ATTEMPTS=11", 11), ("TIMEOUT=1h", 10)] {
        sh(&format!(
            "SMARTDELAY_{variable} sd --triage {QUICKLY} helper {DOWN}"
        ))
        .code(9)
        .stderr(contains(format!("gave up after {attempts} attempts")));
    }
}

#[test]
fn each_attempt_is_judged_by_its_own_output() {
    let script = format!("on 1 warn HTTP 503 + on 1 exit 9 + {MISSING}");
    let verdicts = history(&run("--triage", &script), "triage");
    assert_eq!(verdicts, json!(["transient", "permanent"]));
}

#[test]
fn a_delay_that_the_output_asks_for_is_kept() {
    let asks = "on 1 echo HTTP 429: try again in 300ms + pass-on 2";
    let first = &run("--triage", asks)["history"][0];
    assert!(first["delay_ms"].as_f64().unwrap() > 250.0, "{first}");
}

#[test]
fn an_attempt_that_times_out_is_transient_whatever_it_has_printed() {
    let report = run("--triage -n 2 -T 200ms", "echo HTTP 404 + sleep 600");
    assert_eq!(
        history(&report, "triage"),
        json!(["transient", "transient"])
    );
}

#[test]
fn a_rule_that_retries_decides_first() {
    for rule in [
        "--retry-on 9",
        "--retry-match 404",
        "--retry-after-match '(0)'",
    ] {
        let report = run(&format!("--triage -n 2 {rule}"), MISSING);
        assert_eq!(history(&report, "triage"), json!([null, null]), "{rule}");
    }
}

#[test]
fn a_rule_that_stops_decides_first() {
    for rule in ["--stop-on 9", "--stop-match 503", "--retry-on 1"] {
        let report = run(&format!("--triage {rule}"), DOWN);
        assert_eq!(history(&report, "triage"), json!([null]), "{rule}");
    }
}

#[test]
fn a_line_that_is_still_expected_is_waited_for() {
    let report = run("--triage -n 2 --expect ready", "echo 'HTTP 404'");
    assert_eq!(report["attempts"], 2);
}

#[test]
fn status_0_is_success_whatever_was_printed() {
    let report = run("--triage", "echo 'HTTP 503: connection refused'");
    assert_eq!(history(&report, "passed"), json!([true]));
}

#[test]
fn an_apt_update_that_failed_to_fetch_has_failed() {
    let report = run("--triage -n 2", APT_WARNS);
    assert_eq!(report["exit_code"], 1);
    assert_eq!(
        history(&report, "triage"),
        json!(["transient", "transient"])
    );
    assert_eq!(run("--triage --success-on 0", APT_WARNS)["exit_code"], 0);
}

#[test]
fn a_permanent_failure_ends_a_worker() {
    let script = format!("on 1 warn HTTP 503 + on 1 exit 9 + on 2 exit 3 + {MISSING}");
    let report = run("--triage --worker --idle-on 3", &script);
    assert_eq!(report["outcome"], "stopped");
    let verdicts = json!(["transient", null, "permanent"]);
    assert_eq!(history(&report, "triage"), verdicts);
}

#[test]
fn the_variable_turns_it_on() {
    for (value, ending) in [("1", "after 1 attempt "), ("0", "after 2 attempts")] {
        sh(&format!(
            "SMARTDELAY_TRIAGE={value} sd -n 2 {QUICKLY} -c 'helper {MISSING}'"
        ))
        .code(9)
        .stderr(contains(ending));
    }
    assert_refused("SMARTDELAY_TRIAGE=maybe sd ran", "SMARTDELAY_TRIAGE");
}

#[test]
fn the_variable_leaves_waits_and_workers_alone() {
    for others in ["--file .", "--worker --idle-on 3"] {
        let line = format!("SMARTDELAY_TRIAGE=1 sd -n 2 {QUICKLY} {others} -c 'helper {MISSING}'");
        sh(&line).code(9).stderr(contains("will not pass").not());
    }
    sh("SMARTDELAY_TRIAGE=1 sd --file .").success();
    sh("SMARTDELAY_TRIAGE=1 sd --invert false").success();
}

#[test]
fn the_option_is_refused_where_it_cannot_apply() {
    assert_refused("sd --triage --file . -- ran", "--triage needs a command");
    assert_refused(
        "sd --triage --invert ran",
        "--triage does not go with --invert",
    );
}
