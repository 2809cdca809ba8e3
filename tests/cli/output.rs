//! Where output goes, and what happens when its reader stalls or leaves.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn the_last_output_is_shown_when_a_signal_ends_the_delay() {
    let fixture = Fixture::new();
    let mut run = fixture.start("exec sd --output last -d 1h -c 'echo why; false'");
    run.await_stderr("next in");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM).stdout("why\n");
}

#[test]
fn by_default_the_command_has_the_callers_own_streams() {
    sh("sd readlink /proc/self/fd/1 /proc/self/fd/2 >out 2>err && xargs -n 1 basename <out")
        .stdout("out\nerr\n");
}

#[test]
fn output_that_passes_through_a_filter_of_the_scripts_own_is_whole() {
    // The filter writes only once the script has gone. A busy machine may take too long over one attempt.
    let script = r#"bash -c 'exec > >(sort); echo up'"#;
    for mode in ["live", "clean", "last"] {
        sh(&format!(
            "set -o pipefail; sd --expect up --output {mode} {script} | uniq"
        ))
        .success()
        .stdout("up\n");
    }
    let long = "bash -c 'exec > >(tee /dev/null); seq 30000; echo up; touch ended'";
    sh(&format!(
        "set -o pipefail; sd --expect up {long} | {{ await ended; sleep 0.5; grep -c up; }}"
    ))
    .stdout("1\n");
}

#[test]
fn failed_output_in_a_data_file_gets_one_warning() {
    let warnings = |redirect: &str, script: &str| {
        sh(&format!(
            "sd -n 3 -d 1ms -c '{script}' {redirect}; status=$?; grep -c 'output clean' log; exit $status"
        )).code(1)
    };
    warnings(">data 2>log", "echo part; false").stdout("1\n");
    warnings(">data 2>log", "false").stdout("0\n");
    warnings(">log 2>&1", "echo part; false").stdout("0\n");
}

#[test]
fn what_another_process_wrote_to_the_data_file_gets_no_warning() {
    let other = "(await begun; echo other; touch written) &";
    sh(&format!(
        "{{ {other} sd -n 2 -d 1ms -c ': >begun; echo some error >&2; await written; exit 1'; }} >data"
    ))
    .code(1)
    .stderr(contains("output clean").not());
}

#[test]
fn a_command_that_wrote_elsewhere_is_not_blamed_for_a_writer_beside_it() {
    let other = "(await begun; echo other; touch written; await ended) &";
    let script = ": >begun; seq 100 >&2; await written; exit 1";
    sh(&format!(
        "{{ {other} sd -n 2 -d 1ms -c '{script}'; status=$?; touch ended; }} >data; exit $status"
    ))
    .code(1)
    .stderr(contains("output clean").not());
}

#[test]
fn a_daemons_output_does_not_overtake_the_commands() {
    let script = "seq 20000; (await go; echo LATE; touch late) &";
    sh(&format!(
        "sd -q -n 1 --expect 1 -c '{script}' | {{ sleep 0.5; touch go; await late; sleep 0.1; tail -n 2; }}"
    ))
    .stdout("20000\nLATE\n");
}

#[test]
fn lines_of_stdout_and_stderr_stay_whole_in_one_pipe() {
    let lines = |word| format!("yes {word} | head -n 20000 | grep --line-buffered .");
    let script = format!(
        "{} & {} >&2; wait",
        lines("out-out-out"),
        lines("err-err-err")
    );
    sh(&format!(
        "sd -q -n 1 --stall 1h -c '{script}' 2>&1 | {{ sleep 0.2; dd bs=999 status=none; }} | sort -u"
    ))
    .stdout("err-err-err\nout-out-out\n");
}

#[test]
fn nothing_is_retried_once_the_reader_has_gone() {
    for command in [
        "yes",
        "--expect y yes",
        "--output clean seq 1000000",
        "--invert yes",
    ] {
        sh(&format!(
            "sd -d 1h {command} | head -n 1 >/dev/null; exit ${{PIPESTATUS[0]}}"
        ))
        .code(141)
        .stderr(contains("reader of stdout has gone"));
    }
}

#[test]
fn a_stalled_reader_holds_up_neither_the_deadline_nor_a_signal() {
    let stalled = "mkfifo pipe; exec 3<>pipe; exec sd >pipe 2>pipe";
    for options in ["", "--expect never", "--output clean", "--output last"] {
        sh(&format!("{stalled} -t 300ms {options} yes")).code(124);
        sh(&format!("{stalled} -t 300ms {options} seq 100000")).code(124);

        let fixture = Fixture::new();
        let mut run = fixture.start(&format!(
            "{stalled} {options} -c 'head -c 65000 /dev/zero; touch ready; seq 100000'"
        ));
        fixture.await_file("ready");
        run.signal(Signal::SIGTERM);
        run.finish_by(Signal::SIGTERM);
    }
}

#[test]
fn a_stalled_reader_of_our_log_does_not_stop_the_attempts() {
    sh("mkfifo pipe; exec 3<>pipe; head -c 65536 /dev/zero >&3
        sd -d 1ms -c '[ $SMARTDELAY_ATTEMPT = 3 ] && touch done' 2>pipe &
        await done; head -c 65536 <&3 >/dev/null; wait $! && head -n 3 <&3")
    .success()
    .stdout(contains("attempt 1 failed").and(contains("succeeded after 3")));
}

#[test]
fn a_gigabyte_is_held_in_little_memory() {
    sh(
        "ulimit -d 16384; data='yes 0123456789abcdefghijklmnopqrstuvwxyz | head -c 1G'
        [ \"$(sd --output clean -c \"$data\" | cksum)\" = \"$(eval $data | cksum)\" ]",
    )
    .success();
}

#[test]
fn with_no_room_to_hold_the_output_none_of_it_is_shown() {
    for mode in ["clean", "last"] {
        sh(&format!("ulimit -f 2000; sd --output {mode} --report r head -c 9000000 /dev/zero; echo $?; grep -o 'outcome...error' r"))
            .stdout("125\noutcome\":\"error\n")
            .stderr(contains("cannot hold the command's output"));
    }
}
