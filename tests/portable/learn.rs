//! `--learn` and its file. `tests/learning.rs` judges the delays themselves.

use crate::fixture::*;
use crate::support::learn_file::{VERSION_1, runs, with_sample};

fn planned(fixture: &Fixture, options: &str) -> Vec<f64> {
    fixture
        .sh(&format!("sd --learn h --plan --report plan {options} true"))
        .success()
        .stderr("");
    serde_json::from_value(fixture.json("plan")["delays_ms"].take()).unwrap()
}

#[test]
fn a_run_keeps_its_last_failed_look_and_its_passing_one() {
    let fixture = Fixture::new();
    let report = fixture.report("--learn h -d 10ms -c 'helper pass-on 3'");
    assert_eq!(
        (&report["mode"], &report["schedule"]),
        (&json!("wait"), &json!("adaptive"))
    );
    let started = history(&report, "started_ms");
    let expected = json!({"format": "smartdelay-history", "version": 1, "runs": [{"failed_ms": started[1], "passed_ms": started[2]}]});
    assert_eq!(fixture.json("h"), expected);
    fixture.sh("sd --learn h -t 50ms false").code(124);
    assert_eq!(fixture.json("h"), expected);
}

#[test]
fn from_the_fourth_run_attempts_gather_around_the_usual_time() {
    let fixture = with_sample();
    let delays = planned(&fixture, "");
    assert!(
        delays[0] > 5000.0 && delays[1..6].iter().all(|&delay| delay < 800.0),
        "{delays:?}"
    );
    assert!(delays[delays.len() - 2] > 5000.0, "{delays:?}");
    assert!(
        planned(&fixture, "--max-delay 2s")
            .iter()
            .all(|&delay| delay <= 2000.0)
    );
    assert_eq!(fixture.read("h"), VERSION_1);

    let mut two_runs = fixture.json("h");
    two_runs["runs"].as_array_mut().unwrap().truncate(2);
    fixture.write("h", two_runs.to_string());
    assert_eq!(
        planned(&fixture, "")[..5],
        [100.0, 200.0, 400.0, 800.0, 1000.0]
    );
}

#[test]
fn a_file_that_is_not_ours_to_change_gets_a_warning_and_is_left_untouched() {
    for (content, cause) in [
        (VERSION_1[..100].into(), "damaged"),
        (VERSION_1.replace("7412.3", "-1"), "impossible time"),
        (VERSION_1.replace("7950.118", "1e300"), "impossible time"),
        (VERSION_1.replace("7412.3", "null"), "damaged"),
        ("shopping list".into(), "not a smartdelay history"),
        (
            r#"{"version": 1, "runs": []}"#.into(),
            "not a smartdelay history",
        ),
        (
            r#"{"format": "smartdelay-history", "version": 2, "runs": {}}"#.into(),
            "version 2 needs a newer smartdelay",
        ),
        (format!("{VERSION_1}{}", " ".repeat(100_000)), "too large"),
    ] {
        let fixture = Fixture::new();
        fixture.write("h", &content);
        fixture
            .sh("sd --learn h true")
            .success()
            .stderr(contains("warning: --learn h: ").and(contains(cause)));
        assert_eq!(fixture.read("h"), content);
    }
    sh("helper mkdir h; sd --learn h true")
        .success()
        .stderr(contains("warning: --learn h: "));
}

#[test]
fn twenty_runs_at_once_lose_nothing_and_fifty_are_kept() {
    let fixture = Fixture::new();

    for kept in [20, 40, 50] {
        for mut run in [(); 20].map(|()| fixture.start("sd -q --learn h -f .")) {
            run.finish().stderr("");
        }
        assert_eq!(runs(&fixture).len(), kept);
    }
}
