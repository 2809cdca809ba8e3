//! What happens between attempts: signs, `--no-watch`, `--wake-on` and `--while-pid`.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn a_look_is_no_attempt() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("-n 2 --non-empty -f x");
    fixture
        .sh("for i in $(seq 30); do touch x; rm x; done; echo >x")
        .success();
    run.finish().success().stderr(contains("after 2 attempts"));
}

#[test]
fn a_file_that_comes_and_goes_brings_the_command_forward_once() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("-f x -c 'echo >>runs; false'");
    fixture
        .sh("touch x; await runs; for i in $(seq 20); do rm x; sleep 0.01; touch x; sleep 0.01; done")
        .success();
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM);
    assert_eq!(fixture.lines("runs"), 1);
}

#[test]
fn the_status_names_a_check_that_waits_for_its_turn() {
    let fixture = Fixture::new();
    let run = fixture.waiting("--stable 1h -f x -c true");
    fixture.write("x", "");
    run.await_stderr("not yet stable");
    fixture.sh("rm x").success();
    until("the second miss", || {
        run.stderr().matches("not found").count() == 2
    });
    fixture.write("x", "");
    run.await_stderr("): sh: not tried");
}

#[test]
fn with_no_file_events_the_schedule_still_finds_the_file() {
    let no_events =
        "unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_inotify_instances && exec \"$@\"' -";
    if available("user namespaces", &format!("{no_events} true")) {
        let fixture = Fixture::new();
        let mut run = fixture.start(&format!("{no_events} sd -f x --wake-on ."));
        run.await_stderr("waiting");
        fixture.write("x", "");
        run.finish()
            .success()
            .stderr(contains("--wake-on has no effect"));
    }
}

#[test]
fn wake_on_cuts_no_delay_below_the_first() {
    let long = "-d 100ms --max-delay 1h --fib-start 1000000 --wake-on spool";

    let report = Fixture::new().report(&format!("{long} -n 4 -c 'echo >>spool; false'"));
    assert!(report["attempts"] == 4 && report["elapsed_ms"].as_f64().unwrap() >= 300.0);
}

#[test]
fn the_death_of_the_server_ends_the_wait_even_as_a_zombie() {
    let fixture = Fixture::new();
    // Nobody reaps it until it is dropped.
    let server = fixture.start("exec sleep 1000");
    let pid = server.pid();
    let mut waiting = fixture.waiting(&format!(
        "-f never --while-pid $$ --while-pid {pid} -- echo ran"
    ));
    let mut hanging = fixture.start(&format!(
        "sd --while-pid {pid} -c 'touch began; sleep 1000'"
    ));
    let mut holding = fixture.waiting(&format!("--stable 1h -f . --while-pid {pid} -- echo ran"));
    let mut late = fixture.waiting(&format!(
        "--while-pid {pid} -c '[ $SMARTDELAY_ATTEMPT = 2 ] && sleep 1000' -- true"
    ));
    fixture.await_file("began");
    server.signal(Signal::SIGKILL);
    waiting.finish().code(1).stdout("").stderr(contains(format!(
        "process {pid} has ended; file never: not found"
    )));
    for run in [&mut hanging, &mut late] {
        run.finish()
            .code(1)
            .stderr(contains(format!("process {pid} has ended; sh: cut short")));
    }
    holding
        .finish()
        .code(1)
        .stdout("")
        .stderr(contains("has ended; file .: not yet stable"));
    fixture
        .sh(&format!("sd -d 1h --while-pid {pid} -c 'echo once; false'"))
        .code(1)
        .stdout("once\n");
}

#[test]
fn there_is_one_last_look_after_the_process_has_ended() {
    for check in [
        "-f result",
        "-c 'test -e result' -- true",
        "-f result -c 'sleep 1'",
    ] {
        let fixture = Fixture::new();
        let job = fixture.start("await go; touch result");
        let mut run = fixture.waiting(&format!("--no-watch --while-pid {} {check}", job.pid()));
        fixture.write("go", "");
        run.finish().success();
    }
    // It ends during the hook, and neither a look at the files nor the hook's being cut stands in for the last look.
    for hook in ["touch go; await result; sleep 0.2", "touch go; sleep 1000"] {
        sh(&format!(
            "{{ await go; touch result; }} & sd -d 1h -t 0 --while-pid $! --on-retry '{hook}' -f . -c 'test -e result'"
        ))
        .success();
    }
}

#[test]
fn a_look_that_runs_the_command_is_an_attempt_with_a_number_of_its_own() {
    let fixture = Fixture::new();
    let job = "echo job $SMARTDELAY_ATTEMPT >>log; false";
    let hook = "echo hook $SMARTDELAY_ATTEMPT >>log; touch x";
    let report = fixture.report(&format!(
        "-n 3 -s fixed -d 500ms -f x --on-retry '{hook}' -c '{job}'"
    ));
    assert_eq!(fixture.read("log"), "hook 1\njob 2\nhook 2\njob 3\n");
    assert_eq!(report["attempts"], 3);
}

#[test]
fn files_that_cannot_match_cost_a_glob_no_walk() {
    if !available("strace", "strace -o /dev/null true") {
        return;
    }
    let fixture = Fixture::new();
    let wait = "sd -t 0 -d 1h --glob 't/**/*.done'";
    let mut run = fixture.start(&format!(
        "mkdir -p t/sub; strace -f -e trace=/^open -o calls {wait}"
    ));
    run.await_stderr("waiting");
    fixture.sh("for i in $(seq 50); do touch t/$i.tmp; sleep 0.01; rm t/$i.tmp; done; touch t/sub/x.done").success();
    run.finish().success();
    // The attempt, the look that sets the watches, and the look that finds the file.
    let listings = fixture.read("calls").matches("t/sub\"").count();
    assert!((1..=3).contains(&listings), "{listings}");
}

/// Makes a tree that takes so long to walk that later walks go by events.
const LARGE_TREE: &str = "mkdir t; (cd t; seq 2000 | xargs mkdir)";

#[test]
fn a_glob_finds_a_match_in_a_folder_that_is_moved_into_a_large_tree() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "{LARGE_TREE}; mkdir -p out/deep; touch out/deep/x.done"
        ))
        .success();
    let mut run = fixture.waiting("--glob 't/**/*.done'");
    fixture.sh("mv out t/77").success();
    run.finish().success();
}

#[test]
fn a_match_that_comes_just_before_the_last_attempt_is_found_in_a_large_tree() {
    let hook = "[ $SMARTDELAY_ATTEMPT != 3 ] || touch t/77/x.done";
    let options = format!("-n 4 -s fixed -d 1ms --glob 't/**/*.done' --on-retry '{hook}'");
    sh(&format!("{LARGE_TREE}; sd {options}")).success();
}

#[test]
fn an_inverted_glob_sees_a_match_that_replaces_another_in_a_large_tree() {
    let swap = "touch t/$((SMARTDELAY_ATTEMPT + 1))/x.lock; rm t/$SMARTDELAY_ATTEMPT/x.lock";
    let options = format!("-n 5 -d 10ms --invert --glob 't/**/*.lock' --on-retry '{swap}'");
    sh(&format!("{LARGE_TREE}; touch t/1/x.lock; sd {options}")).code(1);
}

#[test]
fn a_glob_finds_a_match_that_is_mounted_into_a_large_tree() {
    if !available("mount namespaces", "unshare -m mount --bind . .") {
        return;
    }
    let hook = "[ $SMARTDELAY_ATTEMPT != 3 ] || mount --bind out t/77";
    let options = format!("-n 4 -s fixed -d 1ms --glob 't/**/*.done' --on-retry '{hook}'");
    sh(&format!(
        "{LARGE_TREE}; mkdir out; touch out/x.done; unshare -m sd {options}"
    ))
    .success();
}

#[test]
fn a_write_to_one_of_many_old_matches_is_fresh() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "{LARGE_TREE}; for i in $(seq 2000); do : >t/$i/old; done"
        ))
        .success();
    let mut run = fixture.waiting("--fresh --glob 't/**'");
    fixture.append("t/77/old", "new");
    run.finish().success();
}

/// A service that opens its port once it has been found closed, and gives these `replies`.
#[cfg(feature = "http")]
fn start_warming_server(options: &str, replies: &[&str]) -> (Fixture, Running, crate::web::Web) {
    let (fixture, port) = (Fixture::new(), crate::server::Port::closed());
    let run = fixture.waiting(&format!(
        "{options} --start 'exec sleep 1000' --http 127.0.0.1:{} -- true",
        port.number
    ));
    let replies = replies.iter().map(|head| crate::web::reply(head, ""));
    (fixture, run, port.serve_http(&replies.collect::<Vec<_>>()))
}

#[test]
#[cfg(feature = "http")]
fn a_service_that_opens_its_port_just_before_it_is_ready_waits_for_no_delay() {
    let (_fixture, mut run, _web) = start_warming_server("", &["503", "503", "503", "200"]);
    run.finish().success().stderr(contains("after 2 attempts"));
}

#[test]
#[cfg(feature = "http")]
fn the_quick_tries_of_a_service_are_few_and_yield_to_retry_after_and_a_limit() {
    for (options, head, requests) in [
        ("", "503", 7),
        ("", "503\nRetry-After: 60", 1),
        ("-n 5", "503", 1),
    ] {
        let (_fixture, mut run, web) = start_warming_server(options, &[head]);
        until("the last try", || web.requests().len() >= requests);
        // Long enough for one more. On a busy machine that can only be missed.
        std::thread::sleep(std::time::Duration::from_millis(800));
        run.signal(Signal::SIGTERM);
        run.finish_by(Signal::SIGTERM);
        assert_eq!(web.requests().len(), requests, "{options} {head}");
    }
}
