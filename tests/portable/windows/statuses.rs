//! Exit statuses beyond 255.

use crate::fixture::*;

const ACCESS_VIOLATION: u32 = 0xC000_0005;

#[test]
fn they_are_passed_on_whole() {
    for status in [256, ACCESS_VIOLATION] {
        let command = format!("helper exit {status}");
        for arguments in [
            format!("-n 1 {command}"),
            format!("-n 1 -c '{command}'"),
            format!("-f . -- {command}"),
            format!("--start 'sleep 1000' -f . -- {command}"),
            format!("--supervise {command}"),
        ] {
            sh(&format!("sd {arguments}")).code(status.cast_signed());
        }
    }
}

#[test]
fn under_gits_bash_none_reads_as_success() {
    for (status, for_bash) in [(0, 0), (257, 257), (11 * 256, 139), (100 * 256, 255)] {
        sh(&format!("MSYSTEM=MINGW64 sd -n 1 helper exit {status}")).code(for_bash);
    }
}

#[test]
fn a_command_that_cmd_cannot_find_does_not_pass_inverted() {
    sh("sd --invert -c 'helper exit 9009'")
        .code(9009)
        .stderr(contains("after 1 attempt"));
}

#[test]
fn rules_tell_them_from_their_last_byte() {
    for (arguments, expected) in [
        (
            "--retry-on 256-300 helper exit 257 1",
            json!(["stopped", 1, 2]),
        ),
        ("--retry-on 1 helper exit 1 257", json!(["stopped", 257, 2])),
        (
            "--retry-on 3221225477 helper exit 3221225477 0",
            json!(["success", 0, 2]),
        ),
        (
            "--stop-on 1603 helper exit 67 1603",
            json!(["stopped", 1603, 2]),
        ),
        (
            "--success-on 0,3010 helper exit 256 3010",
            json!(["success", 0, 2]),
        ),
    ] {
        let report = Fixture::new().report(&format!("-n 3 -d 1ms {arguments}"));
        let ending = json!([report["outcome"], report["exit_code"], report["attempts"]]);
        assert_eq!(ending, expected, "{arguments}");
    }
}

#[test]
fn a_worker_may_be_idle_on_one() {
    let report = Fixture::new().report("--worker --idle-on 1000 -n 2 helper exit 0 1000");
    assert_eq!(json!([report["work"], report["errors"]]), json!([1, 0]));
}

#[test]
fn a_hook_is_told_the_whole_status() {
    sh("sd -q -d 1ms --on-retry 'printenv SMARTDELAY_STATUS' helper exit 1618 0").stderr("1618\n");
}

#[test]
fn the_journal_keeps_the_largest_and_is_still_summarized() {
    let fixture = Fixture::new();
    fixture
        .sh(&format!(
            "sd -n 1 --journal j helper exit {ACCESS_VIOLATION}"
        ))
        .code(ACCESS_VIOLATION.cast_signed());
    assert_eq!(fixture.json("j")["exit_code"], ACCESS_VIOLATION);
    fixture
        .sh("sd --summarize j")
        .stdout(contains("|    1 |      1 |"))
        .stderr("");
}

#[test]
fn one_beyond_32_bits_is_refused() {
    assert_refused("sd --retry-on 4294967296 ran", "outside 0 to 4294967295");
}
