//! `--fail-if`. The simulator tries its timing; these try it with real files, commands and servers.

use crate::fixture::*;
use crate::support::server::{Port, hung};

#[test]
fn a_file_ends_the_wait_as_soon_as_it_comes_and_the_line_says_why() {
    let fixture = Fixture::new();
    let mut run =
        fixture.waiting("--report r --file out/_SUCCESS --fail-if --file out/_FAILED -- touch ran");
    fixture.sh("helper mkdir out + touch out/_FAILED");
    run.finish().code(1).stderr(
        contains(": --fail-if file out/_FAILED: exists\n")
            .and(contains("_FAILED: not found").not()),
    );
    let report = fixture.json("r");
    assert_eq!(report["outcome"], "stopped");
    assert_eq!(report["checks"].as_array().unwrap().len(), 1);
    assert_eq!(
        history(&report, "reason")[1],
        "--fail-if file out/_FAILED: exists"
    );
    assert!(!fixture.exists("ran"));
}

#[test]
fn a_wait_whose_bad_end_never_comes_succeeds() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("-f done --fail-if -f failed -- echo ran");
    fixture.write("done", "");
    run.finish().success().stdout("ran\n");
}

#[test]
fn it_wins_over_a_success_in_the_same_attempt() {
    for options in ["", "--any", "-n 1", "--no-watch"] {
        sh(&format!(
            "touch done failed; sd {options} -f done --fail-if -f failed"
        ))
        .code(1)
        .stderr(contains("stopped after 1 attempt"));
    }
}

#[test]
fn it_wins_over_a_command_that_leaves_the_bad_end_and_succeeds() {
    sh("sd --no-watch -c 'touch failed' --fail-if -f failed")
        .code(1)
        .stderr(contains("--fail-if file failed"));
}

#[test]
fn it_does_not_wait_for_a_server_that_hangs_or_a_command_that_runs() {
    let (port, _server) = hung();
    sh(&format!(
        "touch failed; sd -t 0 -T 0 --tcp {port} --tcp-reply x --fail-if -f failed"
    ))
    .code(1);
    sh("sd -t 0 -c 'helper touch failed + sleep 1000' --fail-if -f failed").code(1);
}

#[test]
fn all_the_checks_of_a_group_must_pass_even_under_any() {
    sh("touch a; sd --any -f . --fail-if -f a -f b").success();
    sh("touch a b; sd -f . --fail-if -f a -f b")
        .code(1)
        .stderr(contains("--fail-if file a: exists, and file b: exists"));
}

#[test]
fn any_one_group_is_enough() {
    sh("touch b; sd -f . --fail-if -f a --fail-if -f b")
        .code(1)
        .stderr(contains("--fail-if file b"));
}

#[test]
fn a_group_has_its_own_options_and_next_goes_back_to_waiting() {
    sh("touch errors; sd -f errors --fail-if -f errors --non-empty").success();
    sh("touch old; sd -f . --fail-if -f old --fresh").success();
    sh("sd -f . --fail-if --invert -f alive").code(1);
    sh("sd -n 1 -f . --fail-if -f a --next -f b")
        .code(1)
        .stderr(contains("gave up").and(contains("file b: not found")));
}

#[test]
fn it_does_not_wait_for_stable() {
    sh("touch failed; sd --stable 1h -f . --fail-if -f failed").code(1);
}

#[test]
fn a_port_that_opens_and_a_line_in_a_log_are_noticed() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let mut run = fixture.waiting(&format!("-f never --fail-if --tcp {}", port.number));
    let _listener = port.open();
    run.finish().code(1).stderr(contains("accepts connections"));
    let mut run = fixture.waiting("-f never --fail-if --log log ERROR");
    fixture.write("log", "ERROR\n");
    run.finish().code(1).stderr(contains("--fail-if log log"));
}

#[test]
fn a_check_that_cannot_be_made_does_not_fire() {
    let (port, _server) = hung();
    sh(&format!(
        "sd -T 50ms -f . --fail-if --invert --tcp {port} --tcp-reply x"
    ))
    .success();
}

#[test]
fn its_command_runs_before_that_of_each_attempt_and_before_a_success() {
    sh("sd -d 1ms -c 'helper append log work + pass-on 2' --fail-if -c 'helper append log ask + false' --on-retry 'helper append log hook' && cat log")
        .stdout("ask\nwork\nhook\nask\nwork\nask\n");
    sh("sd -d 1ms -f never --fail-if -c 'helper pass-on 3'")
        .code(1)
        .stderr(contains("after 3 attempts").and(contains(format!("--fail-if {SHELL}: exit 0"))));
}

#[test]
fn it_stops_the_services_of_its_stage_and_the_command_never_runs() {
    let fixture = Fixture::new();
    fixture
        .sh("sd -t 0 --start 'helper note-pid pids + touch failed + sleep 1000' --teardown 'helper write torn @SMARTDELAY_STATUS' -f never --fail-if -f failed -- touch ran")
        .code(1)
        .stderr(contains("--fail-if file failed"));
    assert_eq!(fixture.read("torn"), "1\n");
    assert!(!fixture.any_alive("pids") && !fixture.exists("ran"));
}

#[test]
fn a_plan_is_the_same_with_it() {
    sh("sd --plan -n 4 -f a --fail-if -f b").stdout(sh("sd --plan -n 4 -f a").text());
}

#[test]
fn what_cannot_apply_is_refused() {
    for (arguments, cause) in [
        (
            "--fail-if -f a -- ran",
            "must follow the checks to wait for",
        ),
        ("-f . --fail-if -- ran", "--fail-if needs a check after it"),
        (
            "-f . --fail-if --start ran -f a -- ran",
            "put --next before it",
        ),
        (
            "--start ran -f . --fail-if --says x -- ran",
            "use --stop-match",
        ),
        ("-f . --fail-if --http-status 404 -- ran", "http"),
        (
            "-f . --fail-if -c ran --expect x",
            "--expect needs a command",
        ),
        ("-f . --fail-if -c ran -c ran", "only once in a group"),
        ("--worker --idle-on 1 -c ran --fail-if -c ran", "--worker"),
    ] {
        assert_refused(&format!("sd {arguments}"), cause);
    }
}

#[cfg(feature = "http")]
mod replies {
    use std::io::Write;

    use super::*;
    use crate::support::web::{read_head, reply, web};

    const JOB: &str = "--http-json status=done --fail-if --http-json status=failed --fail-if --http-status 401,404";

    fn job(status: &str) -> String {
        reply("200", &format!(r#"{{"status": "{status}"}}"#))
    }

    /// Also gives the number of requests.
    fn poll(replies: &[String], options: &str) -> (Assert, usize) {
        let web = web(replies);
        let ended = sh(&format!("sd -d 1ms -T 0 --http {} {options}", web.port));
        (ended, web.requests().len())
    }

    #[test]
    fn a_job_that_fails_ends_the_wait_with_no_second_request() {
        let (ended, requests) = poll(&[job("running"), job("failed")], JOB);
        ended
            .code(1)
            .stderr(contains("--fail-if http http://").and(contains(
                "status 200, and the JSON field status is failed\n",
            )));
        assert_eq!(requests, 2);
    }

    #[test]
    fn two_values_for_one_path_get_a_warning() {
        let (ended, _) = poll(
            &[job("failed")],
            "--fail-if --http-json status=failed --http-json status=error",
        );
        ended.stderr(contains(
            "'the JSON field status is failed' rules another out",
        ));
    }

    #[test]
    fn a_check_of_its_own_says_what_it_has_found() {
        let web = web(&[job("failed")]);
        sh(&format!(
            "sd -f never --fail-if --http {} --http-json status=failed",
            web.port
        ))
        .code(1)
        .stderr(contains(
            "status 200, and the JSON field status is failed\n",
        ));
    }

    #[test]
    fn a_job_that_is_done_passes_with_no_second_request() {
        let (ended, requests) = poll(
            &[reply("503", ""), reply("200", "no JSON"), job("done")],
            JOB,
        );
        ended.success();
        assert_eq!(requests, 3);
    }

    #[test]
    fn each_fail_if_judges_the_reply() {
        poll(&[reply("404", "")], JOB)
            .0
            .code(1)
            .stderr(contains("stopped after 1 attempt").and(contains("status 404\n")));
    }

    #[test]
    fn a_reply_that_passes_both_is_a_bad_end() {
        let body = format!("ready\n{}FATAL\n", "filler\n".repeat(10_000));
        poll(
            &[reply("200", &body)],
            "--any --http-body ready --fail-if --http-body FATAL",
        )
        .0
        .code(1)
        .stderr(contains("a line matched"));
    }

    #[test]
    fn without_its_own_statuses_it_reads_only_the_body_of_a_2xx() {
        poll(
            &[reply("502", "error"), reply("200", "fine")],
            "--fail-if --http-body error",
        )
        .0
        .success();
    }

    #[test]
    fn invert_names_the_statuses_that_are_no_bad_end() {
        let (ended, requests) = poll(
            &[reply("503", ""), reply("500", "")],
            "--fail-if --invert --http-status 200,503",
        );
        ended.code(1).stderr(contains("status 500\n"));
        assert_eq!(requests, 2);
    }

    #[test]
    fn a_redirect_that_it_lists_is_not_followed() {
        let replies = [reply("302\nLocation: /login", ""), reply("200", "")];
        poll(&replies, "--fail-if --http-status 302").0.code(1);
        poll(&replies, "--fail-if --http-status 404").0.success();
    }

    #[test]
    fn a_line_is_found_in_a_body_that_breaks_off() {
        let port = Port::closed().serve(|mut stream, _| {
            read_head(&mut stream);
            let _ = stream.write_all(b"HTTP/1.1 200 X\r\nContent-Length: 999\r\n\r\nFATAL\n");
        });
        sh(&format!(
            "sd --http {port} --http-body ready --fail-if --http-body FATAL"
        ))
        .code(1)
        .stderr(contains("--fail-if"));
    }

    #[test]
    fn only_the_replies_to_the_group_before_it_are_judged() {
        let (first, second) = (web(&[job("failed")]).port, web(&[job("done")]).port);
        sh(&format!(
            "sd --http {first} --next --for http://localhost:{second} {JOB}"
        ))
        .success();
    }

    #[test]
    fn options_that_judge_no_reply_are_refused() {
        let port = Port::closed();
        for (options, cause) in [
            (
                "--fail-if --http-status 404 --http-header 'A: b'",
                "--http-header has no check",
            ),
            (
                "--fail-if --http-status 404 --fresh",
                "--fresh has no check",
            ),
            (
                "--fail-if --http-json =",
                "after --fail-if: invalid --http-json",
            ),
            ("--http-method HEAD --fail-if --http-body x", "HEAD"),
            (
                "--next -f . --fail-if --http-status 404",
                "needs --http in the group before it",
            ),
        ] {
            assert_refused(
                &format!("sd --http {} {options} -- ran", port.number),
                cause,
            );
        }
    }
}

#[test]
#[cfg(feature = "http")]
fn a_reply_that_cannot_be_judged_gets_a_warning() {
    use crate::support::web::{reply, web};

    let web = web(&[reply("200\nContent-Encoding: gzip", "packed")]);
    sh(&format!(
        "sd --http {} --fail-if --http-json status=failed",
        web.port
    ))
    .success()
    .stderr(contains("--fail-if cannot judge its reply: "));
}

#[test]
fn its_command_runs_before_that_of_an_attempt_that_a_file_has_brought_forward() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("--file go -c 'helper ran' --fail-if -c 'helper cat bad'");
    fixture.sh("helper touch bad go");
    run.finish().code(1);
    assert!(!fixture.exists("ran"));
}
