//! `--worker`.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn the_deadline_lets_a_jobs_output_reach_a_slow_reader() {
    sh("set -o pipefail; sd --worker --idle-on 3 -t 100ms --output clean seq 100000 | { sleep 1; wc -l; }")
        .success()
        .stdout("100000\n");
}

#[test]
fn it_takes_no_more_work_once_its_reader_has_gone() {
    for job in ["true", "false"] {
        sh(&format!(
            "sd --worker --idle-on 1 {job} | true; exit ${{PIPESTATUS[0]}}"
        ))
        .code(141)
        .stderr(contains("reader of stdout has gone"));
    }
}

#[test]
fn idle_exit_ends_it_after_a_last_look() {
    let report = Fixture::new().report(
        "--worker --idle-on 3 -d 1h --idle-exit 1s -c '[ $SMARTDELAY_ATTEMPT = 2 ] || exit 3'",
    );
    assert_eq!(
        history(&report, "passed"),
        json!([false, true, false, false])
    );
    assert!(report["outcome"] == "success" && report["elapsed_ms"].as_f64().unwrap() >= 2000.0);
}

#[test]
fn its_stdin_is_a_queue_and_clean_output_is_that_of_each_job() {
    sh("seq 3 | sd --worker --idle-on 1 -n 4 --output clean -c 'read job; status=$?; echo job $job; exit $status'")
        .success()
        .stdout("job 1\njob 2\njob 3\n");
}

#[test]
fn a_signal_or_the_end_of_its_process_ends_it() {
    let fixture = Fixture::new();
    let mut run = fixture.start("exec sd --worker --idle-on 1 -d 1h -c 'touch ran; false'");
    fixture.await_file("ran");
    let mut follower = fixture.start(&format!(
        "sd --worker --idle-on 1 -d 1h --while-pid {} false",
        run.pid()
    ));
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM)
        .stderr(contains("interrupted by TERM after 1 run"));
    follower.finish().code(1).stderr(contains("has ended"));
}

#[test]
fn descriptors_and_children_stay_flat() {
    let fixture = Fixture::new();
    let census = "echo $(ls /proc/$PPID/fd | wc -l) $(grep -ls \"^PPid:.$PPID$\" /proc/[0-9]*/status | wc -l) >>census";
    // The pause lets smartdelay close what it held only for the spawn.
    let job = format!(
        "case $SMARTDELAY_ATTEMPT in 2|1500) sleep 0.3; {census};; esac; echo $((SMARTDELAY_ATTEMPT % 9))"
    );
    fixture
        .sh(&format!(
            r"sd --worker --work-count '(\d+)' --wake-on . --max-delay 1ms -n 1500 -c '{job}' >/dev/null"
        ))
        .success();
    let census = fixture.read("census");
    assert!(
        matches!(census.lines().collect::<Vec<_>>()[..], [early, late] if early == late),
        "{census}"
    );
}

#[test]
fn the_example_handles_every_item_once_through_a_quiet_spell_and_a_burst() {
    let fixture = Fixture::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/spool-worker.sh");
    let start = || {
        fixture.start(&format!(
            "exec {example} spool sh -c 'cat \"$0\" >>handled'"
        ))
    };
    let put = |items: &str| {
        fixture
            .sh(&format!(
                "mkdir -p spool/new; for i in {items}; do echo $i >item; mv item \"spool/new/job $i\"; done"
            ))
            .success()
    };
    put("1");
    let workers = [start(), start()];
    until("the first item", || fixture.lines("handled") == 1);
    // The quiet spell.
    fixture.sh("sleep 0.5").success();
    put("$(seq 2 60)");
    until("the burst", || {
        fixture.path("spool/done").read_dir().unwrap().count() == 60
    });
    drop(workers);
    fixture.sh("sort -n handled | diff - <(seq 60)").success();
}

#[test]
fn the_example_puts_its_item_back_when_it_is_stopped() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let fixture = Fixture::new();
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/spool-worker.sh");
        let handler = "sh -c 'touch began; exec sleep 1000'";
        let mut run = fixture.start(&format!(
            "mkdir -p spool/new; touch spool/new/job; exec {example} spool {handler}"
        ));
        fixture.await_file("began");
        run.signal(signal);
        run.finish_by(signal);
        fixture.sh("find spool -type f").stdout("spool/new/job\n");
    }
}
