//! `--file`, `--glob` and `--gone`, with `--non-empty`, `--fresh` and `--stable`.

use crate::fixture::*;

#[test]
fn a_file_is_noticed_through_links_and_whatever_its_kind_or_name() {
    assert_noticed(
        "mkdir -p a/b new/b; touch new/b/x",
        "-f a/b/x",
        "mv a old; mv new a",
    );
    assert_noticed(
        "mkdir v1 v2; touch v2/x; ln -s v1 now",
        "-f now/x",
        "ln -s v2 next; mv -T next now",
    );
    assert_noticed("mkdir far; ln -s far/away x", "-f x", "touch far/away");
    assert_noticed(":", "-f x", "mkfifo x");
    assert_noticed(":", r"-f $'\xff'", r"touch $'\xff'");
}

#[test]
fn gone_means_nothing_at_all() {
    assert_noticed("mkdir a; ln -s nowhere a/lock", "--gone a/lock", "mv a b");
    if available("root", "setpriv --reuid 65534 true") {
        sh(&format!(
            "cp {} smartdelay; mkdir -m 700 private; setpriv --reuid 65534 ./smartdelay -n 1 --gone private/x",
            binary()
        ))
        .code(1)
        .stderr(contains("permission denied"));
    }
}

#[test]
fn globs_take_escapes_and_get_past_loops_of_links() {
    let fixture = Fixture::new();
    fixture.sh("mkdir -p a/b; touch a/b/c.txt 'e*' f7; ln -s . a/loop; ln -s . a/loop2");
    for (pattern, status) in [
        ("**/*.txt", 0),
        ("a/**", 0),
        (r"e\*", 0),
        ("**/*.log", 1),
        (r"f\*", 1),
    ] {
        fixture
            .sh(&format!("sd -n 1 --glob '{pattern}'"))
            .code(status);
    }
    sh("ln -s loop loop; sd --invert -n 1 --glob 'l*'").code(1);
}

#[test]
fn stable_passes_once_the_file_has_stopped_growing() {
    let fixture = Fixture::new();
    // The check itself writes and no look comes between, so on any machine no two tries find the file the same.
    let grow = "echo >>runs; [ $(wc -l <runs) -gt 12 ] || echo >>x";
    fixture
        .sh(&format!(
            "touch x; sd --no-watch -d 10ms --stable 100ms -f x -c '{grow}'"
        ))
        .success();
    assert!(fixture.lines("x") == 12 && fixture.lines("runs") > 12);
}

/// Until the hook has run, `d` is a link to itself, so any look below it is an error.
fn assert_old_though_hidden_at_first(check: &str) {
    let setup = "mkdir old; echo ready >old/f; ln -s d d";
    let options = format!("-n 3 -d 1ms --on-retry 'ln -sfT old d' --fresh {check}");
    sh(&format!("{setup}; sd {options}")).code(1);
}

#[test]
fn a_file_that_could_not_be_seen_at_first_is_not_fresh() {
    assert_old_though_hidden_at_first("--file d/f");
}

#[test]
fn a_match_that_could_not_be_seen_at_first_is_not_fresh() {
    assert_old_though_hidden_at_first("--glob 'd/*'");
}

#[test]
fn the_lines_of_a_log_that_could_not_be_seen_at_first_are_not_fresh() {
    assert_old_though_hidden_at_first("--log d/f ready");
}

#[test]
fn stable_starts_again_after_a_failure() {
    let report =
        Fixture::new().report("-d 10ms --stable 300ms -c 'echo >>runs; [ $(wc -l <runs) != 2 ]'");
    assert_eq!(
        (&report["mode"], history(&report, "passed")),
        (&json!("wait"), json!([false, true]))
    );
    assert!(report["history"][1]["duration_ms"].as_f64().unwrap() >= 300.0);
    sh("set -o pipefail; sd --stable 2m --plan -f . | tail -n 1").stdout(contains("3m00s"));
    sh("sd -t 200ms --stable 1h -f .")
        .code(124)
        .stderr(contains("file .: not yet stable"));
}
