//! The loop: attempts, limits, progress, and the command that follows the checks.

use crate::fixture::*;

#[test]
fn a_command_that_exits_0_when_it_is_stopped_has_not_succeeded() {
    sh("sd -t 300ms -c 'trap \"exit 0\" TERM; sleep 1000 & wait'").code(124);
}

#[test]
fn a_last_attempt_is_fitted_in_before_the_deadline() {
    let report = Fixture::new().report("-t 1s -d 1h --no-watch --on-retry 'touch late' -f late");
    assert_eq!(
        (&report["outcome"], &report["attempts"]),
        (&json!("success"), &json!(2))
    );
    assert!(report["history"][1]["started_ms"].as_f64().unwrap() >= 1000.0);

    let report = Fixture::new()
        .report("-t 5s -d 1h -c '[ $SMARTDELAY_ATTEMPT = 2 ] || { sleep 1; false; }'");
    assert_eq!(
        (&report["outcome"], &report["attempts"]),
        (&json!("success"), &json!(2))
    );
}

#[test]
fn an_attempt_that_hung_for_most_of_the_time_is_still_followed_by_another() {
    sh("sd -t 5s -T 3s -c '[ $SMARTDELAY_ATTEMPT = 2 ] || sleep 1000'").success();
}

#[test]
fn any_has_a_last_look_at_files_when_a_command_has_used_up_the_time() {
    sh("sd --any -t 2s -f x -c 'touch x; sleep 1000'").success();
}

#[test]
fn a_script_with_no_first_line_runs_as_in_a_shell() {
    sh("echo 'echo ran $1' >s; chmod +x s; sd ./s once && sd -f s -- ./s twice")
        .success()
        .stdout("ran once\nran twice\n");
}

#[test]
fn a_failure_is_a_failure_whatever_the_size_of_its_output() {
    for options in ["", "--output clean", "--output last", "--expect y"] {
        sh(&format!(
            "sd -n 2 -d 1ms {options} -c 'yes | head -c 5000000; exit 3' >/dev/null 2>&1"
        ))
        .code(3);
    }
}

#[test]
fn only_something_new_is_progress() {
    let delays = |arguments: &str| {
        history(
            &Fixture::new().report(&format!("-s adaptive -d 8ms --jitter 0 -n 5 {arguments}")),
            "delay_ms",
        )
    };
    let (slower, faster) = (
        json!([8.0, 16.0, 32.0, 64.0, null]),
        json!([8.0, 4.0, 2.0, 1.0, null]),
    );
    assert_eq!(delays("-c 'date +%N; false'"), slower);
    assert_eq!(
        delays(r"--progress '\d+ done' -c 'echo $(date +%N): $SMARTDELAY_ATTEMPT done; false'"),
        faster
    );
    assert_eq!(delays("-c 'exit $SMARTDELAY_ATTEMPT'"), faster);
    assert_eq!(
        delays("-f never -f grows --on-retry 'echo >>grows'"),
        faster
    );
    let once = json!([8.0, 4.0, 8.0, 16.0, null]);
    assert_eq!(delays("-c 'exit $((SMARTDELAY_ATTEMPT % 2 + 1))'"), once);
    assert_eq!(
        delays(r"--progress '\d' -c 'echo $((SMARTDELAY_ATTEMPT % 2)); false'"),
        once
    );
    assert_eq!(delays("-f never -f second --on-retry 'touch second'"), once);
}

#[test]
fn the_command_after_the_checks_gets_stdin_and_stdout_untouched() {
    sh("seq 1000 >in; sd -c 'cat; echo up' -- cat <in >out && cmp in out")
        .success()
        .stderr(contains("up\n"));
    sh("seq 3 | sd --output clean --expect up -c 'cat; echo up' -- cat")
        .success()
        .stdout("1\n2\n3\n");
}

#[test]
fn a_binary_for_another_system_is_never_run_as_a_script() {
    let foreign = r"printf '\177ELF\2\1\1\0\0\0\0\0\necho ran\n' >foreign; chmod +x foreign";
    for checks in ["", "-f foreign --"] {
        sh(&format!("{foreign}; sd {checks} ./foreign"))
            .code(126)
            .stdout("");
    }
}

#[test]
fn the_search_of_path_goes_on_past_a_file_that_may_not_be_run() {
    sh("touch echo; PATH=$PWD:$PATH sd echo found")
        .success()
        .stdout("found\n");
}

#[test]
fn a_command_that_a_signal_kills_has_the_status_that_a_shell_gives() {
    sh("sd -n 1 -c 'kill -USR1 $$'")
        .code(138)
        .stderr(contains("sh: killed by USR1"));
}

#[test]
fn a_file_or_a_script_that_cannot_run_is_tried_once() {
    sh("touch plain; sd ./plain")
        .code(126)
        .stderr(contains("after 1 attempt").and(contains("permission denied")));
    sh("sd -c no-such-command")
        .code(127)
        .stderr(contains("after 1 attempt"));
    sh(r"printf '#!/bin/sh\r\n' >s; chmod +x s; sd ./s")
        .code(127)
        .stderr(contains("its interpreter"));
}

#[test]
fn the_command_after_the_checks_takes_our_place() {
    sh("export me=$$; exec sd -f . -- sh -c '[ $$ = $me ] && echo once; exit 9'")
        .code(9)
        .stdout("once\n");
}

#[test]
fn invert_passes_on_neither_a_script_that_cannot_run_nor_a_loop_of_links() {
    sh("sd --invert -c no-such-command").code(127);
    sh("ln -s loop loop; sd --invert -n 1 -f loop").code(1);
}
