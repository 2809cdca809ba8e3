//! `--file`, `--glob` and `--gone`, with `--non-empty`, `--fresh` and `--stable`.

use crate::fixture::*;

#[test]
fn all_must_pass_in_the_same_attempt() {
    sh("touch a; sd -n 4 -d 1ms --no-watch -f a -f b --on-retry 'mv a b || mv b a'").code(1);
}

#[test]
fn non_empty_waits_for_a_byte() {
    assert_noticed("touch x", "--non-empty -f x", "echo >>x");
    assert_noticed(
        "touch a.pid b.pid",
        "--non-empty --glob '*.pid'",
        "echo >>b.pid",
    );
    assert_noticed("helper mkdir d", "--non-empty -f d", "touch d/x");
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

#[test]
fn a_file_is_noticed_however_it_comes() {
    sh("touch x; sd -d 1h -f x").success();
    assert_noticed("true", "-f x", "touch x");
    assert_noticed("true", "-f $PWD/x", "touch tmp + mv tmp x");
    assert_noticed("true", "-f a/b/c/x", "helper mkdir a/b/c + touch a/b/c/x");
    assert_noticed(
        "helper mkdir a/b",
        "-f a/b/x",
        "rm a + mkdir a/b + touch a/b/x",
    );
    assert_noticed("helper mkdir new/b + touch new/b/x", "-f a/b/x", "mv new a");
    assert_noticed("touch a", "-f a -f b -f c", "touch b c");
    assert_noticed("true", "--any -f a -f b", "touch b");
}

#[test]
fn a_file_that_goes_is_noticed() {
    assert_noticed("touch lock", "--gone lock", "rm lock");
}

#[test]
fn globs_match_as_in_a_shell() {
    let fixture = Fixture::new();
    fixture.sh("helper mkdir a/b .hidden + touch a/b/c.txt .hidden/d.log .dot.gz f7");
    for pattern in [
        "**/*.txt",
        "a/*/c.???",
        "a/**",
        "$PWD/a/**/c.txt",
        ".*.gz",
        "[^a]7",
        "f[[:digit:]]",
        "*/",
        "f7",
    ] {
        fixture
            .sh(&format!("sd -n 1 --glob \"{pattern}\""))
            .success();
    }
    for pattern in ["*.txt", "**/*.log", "*.gz", "f*/", "none/*"] {
        fixture
            .sh(&format!("sd -n 1 --glob '{pattern}'"))
            .code(1)
            .stderr(contains("no match"));
    }
}

#[test]
fn a_match_in_a_new_folder_is_noticed() {
    assert_noticed(
        "true",
        "--glob 'out/**/*.jar'",
        "helper mkdir out/a/b + touch out/a/b/x.jar",
    );
}

#[test]
fn fresh_ignores_what_was_there_whatever_the_clock_says() {
    let (long_ago, to_come) = (1_000_000_000, 4_000_000_000_u32);
    assert_noticed(
        &format!("helper date x {long_ago}"),
        "--fresh -f x",
        "touch x",
    );
    assert_noticed(
        &format!("helper date x {to_come}"),
        "--fresh -f x",
        &format!("helper date new {long_ago} + mv new x"),
    );
    assert_noticed(
        "touch old.done",
        "--fresh --glob '*.done'",
        &format!("helper date new.done {long_ago}"),
    );
}

#[test]
fn stable_does_not_pass_while_the_file_grows() {
    // The check itself writes and no look comes between, so on any machine no two tries find the file the same.
    sh("touch a.part; sd --no-watch -t 500ms -d 10ms --stable 100ms --glob '*.part' -c 'helper append a.part'").code(124);
    sh("touch x; sd --no-watch -n 2 -d 10ms --stable 100ms -f x -c 'helper append x'")
        .code(1)
        .stderr(contains("not yet stable"));
    sh("sd --no-watch -n 1 -d 10ms --any --stable 100ms -f x -c 'touch x'").success();
    sh("sd -n 1 -d 10ms --stable 100ms -f . && sd -n 1 --stable 0 -f .").success();
}
