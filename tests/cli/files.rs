//! `--file`, `--glob` and `--gone`, with `--non-empty`, `--fresh` and `--stable`.

use crate::fixture::*;

/// Asserts that `checks` do not pass after `setup`, and that an event tells when `change` makes them.
pub fn assert_noticed(setup: &str, checks: &str, change: &str) {
    let fixture = Fixture::new();
    fixture.sh(setup).success();
    let mut run = fixture.waiting(checks);
    fixture.sh(change).success();
    run.finish().success();
}

#[test]
fn a_file_is_noticed_however_it_comes() {
    sh("touch x; sd -d 1h -f x").success();
    assert_noticed(":", "-f x", "touch x");
    assert_noticed(":", "-f $PWD/x", "touch tmp; mv tmp x");
    assert_noticed(":", "-f a/b/c/x", "mkdir -p a/b/c; touch a/b/c/x");
    assert_noticed(
        "mkdir -p a/b",
        "-f a/b/x",
        "rm -r a; mkdir -p a/b; touch a/b/x",
    );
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
    assert_noticed("touch a", "-f a -f b -f c", "touch b c");
    assert_noticed(":", "--any -f a -f b", "touch b");
}

#[test]
fn all_must_pass_in_the_same_attempt() {
    sh("touch a; sd -n 4 -d 1ms --no-watch -f a -f b --on-retry 'mv a b || mv b a'").code(1);
}

#[test]
fn gone_means_nothing_at_all() {
    assert_noticed("touch lock", "--gone lock", "rm lock");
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
fn globs_match_as_in_a_shell() {
    let fixture = Fixture::new();
    fixture.sh("mkdir -p a/b .hidden; touch a/b/c.txt .hidden/d.log .dot.gz 'e*' f7; ln -s . a/loop; ln -s . a/loop2").success();
    for pattern in [
        "**/*.txt",
        "a/*/c.???",
        "a/**",
        "$PWD/a/**/c.txt",
        ".*.gz",
        "[^a]7",
        "f[[:digit:]]",
        r"e\\*",
        "*/",
        "f7",
    ] {
        fixture
            .sh(&format!("sd -n 1 --glob \"{pattern}\""))
            .success();
    }
    for pattern in ["*.txt", "**/*.log", "*.gz", r"f\\*", "f*/", "none/*"] {
        fixture
            .sh(&format!("sd -n 1 --glob \"{pattern}\""))
            .code(1)
            .stderr(contains("no match"));
    }
    sh("ln -s loop loop; sd --invert -n 1 --glob 'l*'").code(1);
    assert_noticed(
        ":",
        "--glob 'out/**/*.jar'",
        "mkdir -p out/a/b; touch out/a/b/x.jar",
    );
}

#[test]
fn non_empty_waits_for_a_byte() {
    assert_noticed("touch x", "--non-empty -f x", "echo >>x");
    assert_noticed(
        "touch a.pid b.pid",
        "--non-empty --glob '*.pid'",
        "echo >>b.pid",
    );
    assert_noticed("mkdir d", "--non-empty -f d", "touch d/x");
}

#[test]
fn fresh_ignores_what_was_there_whatever_the_clock_says() {
    assert_noticed("touch -d yesterday x", "--fresh -f x", "touch x");
    assert_noticed(
        "touch -d tomorrow x",
        "--fresh -f x",
        "touch -d 2001-01-01 new; mv new x",
    );
    assert_noticed(
        "touch old.done",
        "--fresh --glob '*.done'",
        "touch -d 2001-01-01 new.done",
    );
}

#[test]
fn stable_does_not_pass_while_the_file_grows() {
    let fixture = Fixture::new();
    // The check itself writes, so that however slow the machine is, no two looks find the file the same.
    let grow = "echo >>runs; [ $(wc -l <runs) -gt 12 ] || echo >>x";
    fixture
        .sh(&format!(
            "touch x; sd -d 10ms --stable 100ms -f x -c '{grow}'"
        ))
        .success();
    assert!(fixture.lines("x") == 12 && fixture.lines("runs") > 12);
    sh("touch a.part; sd -t 500ms -d 10ms --stable 100ms --glob '*.part' -c 'echo >>a.part'")
        .code(124);
    sh("touch x; sd -n 2 -d 10ms --stable 100ms -f x -c 'echo >>x'")
        .code(1)
        .stderr(contains("not yet stable"));
    sh("sd -n 1 -d 10ms --any --stable 100ms -f x -c 'touch x'").success();
    sh("sd -n 1 -d 10ms --stable 100ms -f . && sd -n 1 --stable 0 -f .").success();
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

#[test]
fn a_timeout_names_every_pending_check_and_runs_nothing() {
    sh("touch here empty; sd -t 100ms -f here -f a -f b -f c -f d -f e --gone here --log empty up -- echo ran")
        .code(124)
        .stdout("")
        .stderr(contains(
            ": file a: not found; file b: not found; file c: not found; file d: not found; file e: not found; \
             gone here: still there; log empty: no matching line\n",
        ));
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
