//! `--backpressure`. A busy machine only makes attempts slower, so delays are held against the
//! times in the same report.

use crate::fixture::*;

/// How long each attempt took, and the delay that followed it, in ms.
fn attempts(report: &Value) -> Vec<(f64, f64)> {
    let attempts = report["history"].as_array().unwrap().iter();
    let times = |one: &Value| Some((one["duration_ms"].as_f64()?, one["delay_ms"].as_f64()?));
    attempts.map_while(times).collect()
}

#[test]
fn a_slow_attempt_is_followed_by_six_times_its_length_beyond_max_delay() {
    let options = "--backpressure -n 2 --max-delay 1ms --jitter 0 -c 'helper sleep 0.05 + exit 1'";
    let (took, delay) = attempts(&Fixture::new().report(options))[0];
    assert!((delay - 6.0 * took).abs() < 0.01, "{delay} after {took}");
}

#[test]
fn a_quick_attempt_after_a_slow_one_does_not_shorten_the_delay() {
    let job = "helper on 1 sleep 0.05 + exit 1";
    let options = format!("--backpressure -n 3 -s fixed -d 1ms -c '{job}'");
    let attempts = attempts(&Fixture::new().report(&options));
    assert!(attempts[1].1 >= 300.0, "{attempts:?}");
}

#[test]
fn quick_answers_leave_the_delays_as_they_are() {
    let fixture = Fixture::new();
    let first_delay = |options| {
        let run = fixture.start(&format!("sd {options} --seed 5 -d 1h false"));
        run.await_stderr("\n");
        run.stderr()
    };
    assert_eq!(first_delay("--backpressure"), first_delay(""));
}

#[test]
fn it_is_refused_in_a_worker_whose_jobs_are_work_and_no_answers() {
    assert_refused(
        "sd --backpressure --worker --idle-on 3 ran",
        "--backpressure",
    );
}
