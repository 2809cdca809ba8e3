//! `--triage` with the output of shells and their tools.

use crate::fixture::*;

const QUICKLY: &str = "-d 1ms --max-delay 1ms";
const MISSING: &str = "echo 'HTTP 404 for secret-name' >&2; exit 9";
/// The report of a run whose command `job` is this script.
fn run(options: &str, script: &str) -> Value {
    let fixture = Fixture::new();
    fixture.program("job", script);
    fixture.report(&format!("{QUICKLY} {options} job"))
}

#[test]
fn it_works_through_a_shell_make_or_a_wrapper() {
    let fixture = Fixture::new();
    fixture.program("job", MISSING);
    // An echo of the recipe would go to stdout, and might be read after the error.
    fixture.write("Makefile", "all:\n\t@job\n");
    for command in ["-c job", "--bash 'job | cat'", "make", "env job"] {
        let report = fixture.report(&format!("--triage {command}"));
        assert_eq!(
            history(&report, "triage"),
            json!(["permanent"]),
            "{command}"
        );
    }
}

#[test]
fn the_cause_is_found_in_output_of_any_kind() {
    let outputs = [
        r"printf '\033[31mHTTP \033[1m404\033[0m\r\n'",
        r"printf '10%%\r99%%\rHTTP 404'",
        r"printf 'caf\351 \377\000\nHTTP 404\n'",
        "echo 'HTTP 404' | iconv -t UTF-16",
        "yes | head -c 30000000; echo 'HTTP 404'",
        "head -c 30000000 /dev/zero; echo ' HTTP 404'",
    ];
    for output in outputs {
        let report = run("--triage >/dev/null", &format!("{output}; exit 1"));
        assert_eq!(history(&report, "triage"), json!(["permanent"]), "{output}");
    }
}

#[test]
fn streams_that_go_to_one_place_are_read_in_their_order() {
    let script = "echo 'HTTP 404' >&2; echo going on; echo step 2 failed; exit 9";
    sh(&format!(
        "sd -q --triage -n 50 {QUICKLY} -c \"{script}\" >log 2>&1; echo $?; paste - - - <log | uniq -c"
    ))
    .stdout("9\n     50 HTTP 404\tgoing on\tstep 2 failed\n");
}

#[test]
fn their_order_is_kept_when_only_the_last_output_is_shown() {
    let script = "echo 'HTTP 404' >&2; echo going on; echo step 2 failed; exit 9";
    sh(&format!(
        "sd -q --triage --output last -n 2 {QUICKLY} -c \"{script}\" 2>&1"
    ))
    .code(9)
    .stdout("HTTP 404\ngoing on\nstep 2 failed\n");
}
