//! The closing line, the timeline and the JSON.

use crate::fixture::*;

fn keys(object: &Value) -> String {
    object
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect::<Vec<_>>()
        .join(" ")
}

/// The checks without `ready_ms`, which no two runs share.
fn checks_without_times(report: &Value) -> Value {
    let mut checks = report["checks"].clone();
    for check in checks.as_array_mut().unwrap() {
        check.as_object_mut().unwrap().remove("ready_ms").unwrap();
    }
    checks
}

#[test]
fn the_json_has_the_promised_fields() {
    let report = Fixture::new().report("--seed 7 -d 20ms --jitter 0 helper exit 7 0");
    assert_eq!(
        keys(&report),
        "attempts checks elapsed_ms exit_code history mode name outcome running_ms schedule seed started_at version waiting_ms"
    );
    assert_eq!(
        keys(&report["history"][0]),
        "attempt delay_ms duration_ms passed reason started_ms triage"
    );
    let fixed = ["version", "mode", "outcome", "schedule", "seed", "attempts"]
        .map(|key| report[key].clone());
    assert_eq!(
        json!(fixed),
        json!([1, "retry", "success", "fibonacci", 7, 2])
    );
    assert_eq!(
        checks_without_times(&report),
        json!([{"kind": "command", "target": "helper", "passed": true, "reason": null}])
    );
    assert_eq!(history(&report, "reason"), json!(["exit 7", null]));
    assert_eq!(history(&report, "delay_ms"), json!([20.0, null]));
    let [elapsed, running, waiting] =
        ["elapsed_ms", "running_ms", "waiting_ms"].map(|key| report[key].as_f64().unwrap());
    assert!(
        running > 0.0 && waiting > 0.0 && running + waiting <= elapsed,
        "{report}"
    );
}

#[test]
fn checks_are_reported_in_the_order_given() {
    let report = Fixture::new().report("-n 1 --gone . --log a b -f .");
    assert_eq!(report["mode"], "wait");
    assert_eq!(
        checks_without_times(&report),
        json!([
        {"kind": "gone", "target": ".", "passed": false, "reason": "still there"},
                   {"kind": "log", "target": "a", "passed": false, "reason": "not found"},
                   {"kind": "file", "target": ".", "passed": true, "reason": null},
               ])
    );
}

#[test]
fn the_report_makes_no_check_pass() {
    let report = Fixture::new().report("-n 1 --glob '*.json'");
    assert_eq!(history(&report, "reason"), json!(["no match"]));
    sh("helper mkdir out; sd -n 1 --report out/r --non-empty -f out").code(1);
    sh("echo old >r.json; sd -n 1 --report r.json --fresh --glob '*.json'").code(1);
}

#[test]
fn quiet_is_quiet_and_verbose_ends_with_a_timeline() {
    sh("sd -q -n 2 -d 1ms false").code(1).stderr("");
    sh("sd -v -d 1ms --no-watch -f x --on-retry 'touch x'")
        .success()
        .stderr(
            contains("attempt 1 failed: file x: not found")
                .and(contains("timeline"))
                .and(contains("|  not found\n"))
                .and(contains("|  passed\n")),
        );
}

#[test]
fn a_wait_logs_only_when_its_reason_changes() {
    let assert = sh("sd -n 8 --max-delay 1ms -c 'helper exit 3 3 3 4' -- true").code(4);
    let log = String::from_utf8_lossy(&assert.get_output().stderr).into_owned();
    let reasons: Vec<_> = log
        .lines()
        .map(|line| line.rsplit(": ").next().unwrap())
        .collect();
    assert_eq!(reasons, ["exit 3", "exit 4", "exit 4"], "{log}");
}

#[test]
fn messages_show_no_arguments_and_no_control_characters() {
    for command in [
        "false hunter2",
        "-c 'false hunter2'",
        "'curl -u hunter2'",
        "TOKEN=hunter2 true",
    ] {
        sh(&format!("sd -v -n 1 --report - {command} 2>&1"))
            .code(predicate::in_iter([1, 125, 127]))
            .stdout(contains("hunter2").not());
    }
    sh("sd -n 1 -f 'a\x1b[2J\nb'")
        .code(1)
        .stderr(contains(r"file a\u{1b}[2J\nb: not found"));
}

#[test]
fn the_json_says_when_the_run_started_and_when_each_check_was_ready() {
    let report = Fixture::new()
        .report("--name db -s fixed -d 200ms --no-watch -f . -f x --on-retry 'touch x'");
    let started = humantime::parse_rfc3339(report["started_at"].as_str().unwrap()).unwrap();
    assert!(started.elapsed().unwrap().as_millis() >= 200 && report["name"] == "db");
    let [first, second] = [0, 1].map(|index| report["checks"][index]["ready_ms"].as_f64().unwrap());
    assert!(first + 200.0 <= second && second <= report["elapsed_ms"].as_f64().unwrap());
}

#[test]
fn with_start_the_outcome_is_the_waits_and_the_status_the_runs() {
    let report = Fixture::new().report(
        "--start 'helper note-pid pids' -c 'helper await pids + sleep 1' --next --start 'sleep 1000' -f . -- helper sleep 0.2 + exit 6",
    );
    assert_eq!(
        json!([
            report["outcome"],
            report["exit_code"],
            report["command"]["exit_code"]
        ]),
        json!(["success", 6, 6])
    );
    assert!(report["command"]["elapsed_ms"].as_f64().unwrap() >= 200.0);
    assert_eq!(
        report["services"],
        json!([{"group": 1, "reused": false, "exit_code": 0}, {"group": 2, "reused": false, "exit_code": null}])
    );
}

#[test]
fn a_failed_service_is_reported_as_stopped_with_no_command() {
    let report = Fixture::new().report("--start 'exit 3' -f never -- true");
    assert_eq!(
        json!([
            report["outcome"],
            report["exit_code"],
            report["services"][0]["exit_code"]
        ]),
        json!(["stopped", 1, 3])
    );
    assert_eq!(report.get("command"), Some(&Value::Null));
}

#[test]
fn twice_verbose_shows_the_last_lines_of_a_log_after_a_failure() {
    let lines = "log log last had:\nsmartdelay:   | 5\nsmartdelay:   | 6\nsmartdelay:   | 7\nsmartdelay:   | 8\nsmartdelay:   | 9\n";
    sh("helper seq 9 >log; sd -vv -n 2 -d 1ms --log log ready")
        .code(1)
        .stderr(contains(lines));
    sh("helper seq 9 >log; sd -v -n 1 --log log ready")
        .code(1)
        .stderr(contains("last had").not());
}

#[test]
#[cfg(feature = "http")]
fn twice_verbose_shows_the_start_of_the_last_body_and_keeps_it_out_of_the_report() {
    for (status, demand) in [("503", ""), ("200", "--http-body ready")] {
        let port = crate::support::web::web(&[crate::support::web::reply(
            status,
            "migrations \x1b[2J pending\n",
        )])
        .port;
        sh(&format!(
            "sd -vv -n 1 --report - --http localhost:{port} {demand}"
        ))
        .code(1)
        .stdout(contains("migrations").not())
        .stderr(contains(r"  | migrations \u{1b}[2J pending"));
    }
}
