//! `--closed`, `--newer`, a count for `--glob`, and `SMARTDELAY_FILE`.

use crate::fixture::*;

const NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// A process that has `file` open through `redirect`, until the file `go` comes.
fn hold(fixture: &Fixture, redirect: &str, file: &str) -> Running {
    let holder = fixture.start(&format!(
        "exec 3{redirect}{file}; echo holding >&2; await go 3>&-"
    ));
    holder.await_stderr("holding");
    holder
}

/// Puts a copy of the binary, which any user may run, at `./copy`.
fn with_copy() -> Option<Fixture> {
    available("root", &format!("{NOBODY} true")).then(|| {
        let fixture = Fixture::new();
        fixture.sh(&format!("cp {} copy", binary()));
        fixture
    })
}

fn assert_close_is_noticed(fixture: &Fixture, smartdelay: &str) {
    let _writer = hold(fixture, ">>", "data");
    let mut run = fixture.start(&format!("exec {smartdelay} -t 0 -d 1h -f data --closed"));
    run.await_stderr("file data: still open for writing");
    fixture.write("go", "");
    run.finish().success();
}

#[test]
fn a_file_passes_as_soon_as_its_writer_closes_it() {
    assert_close_is_noticed(&Fixture::new(), "sd");
}

#[test]
fn a_reader_is_no_writer() {
    let fixture = Fixture::new();
    // Written by another process: a child that one of our threads is forking would have it open too.
    fixture.sh("echo x >data").success();
    let _reader = hold(&fixture, "<", "data");
    fixture.sh("sd -n 1 -f data --closed").success();
}

#[test]
fn a_glob_waits_for_so_many_closed_matches() {
    let fixture = Fixture::new();
    fixture.sh("mkdir in; touch in/part-{2,3,4}");
    let _writer = hold(&fixture, ">", "in/part-1");
    let mut run =
        fixture.waiting("--glob 'in/part-*' --match-count 5 --closed -- printenv SMARTDELAY_FILE");
    run.await_stderr("4 of 5 matches");
    fixture.sh("touch in/part-5").success();
    fixture
        .sh("sd -n 1 --glob 'in/part-*' --match-count 5 --closed")
        .code(1)
        .stderr(contains(
            "4 of 5 matches (not counted: still open for writing)",
        ));
    assert!(run.is_running());
    fixture.write("go", "");
    run.finish().success().stdout("in/part-1\n");
}

#[test]
fn the_owner_sees_the_writer_of_another_user() {
    if let Some(fixture) = with_copy() {
        fixture.sh("touch data; chown 65534 data");
        assert_close_is_noticed(&fixture, &format!("{NOBODY} ./copy"));
    }
}

#[test]
fn a_writer_outside_the_container_is_seen() {
    let contained = "unshare -pf --mount-proc";
    let is_volume = "[ $(stat -f -c %T .) != overlayfs ]";
    if available(
        "PID namespaces, and /tmp on no overlay",
        &format!("{is_volume} && {contained} true"),
    ) {
        assert_close_is_noticed(&Fixture::new(), &format!("{contained} sd"));
    }
}

#[test]
fn a_file_of_another_user_cannot_be_judged_and_never_passes() {
    let Some(fixture) = with_copy() else { return };
    for invert in ["", "--invert"] {
        fixture
            .sh(&format!(
                "touch data; {NOBODY} ./copy -n 1 {invert} -f data --closed"
            ))
            .code(1)
            .stderr(contains("only its owner").and(contains("--stable")));
    }
}

#[test]
fn a_file_system_that_is_not_known_to_be_local_cannot_be_judged() {
    sh("sd -n 1 -f /proc/version --closed")
        .code(1)
        .stderr(contains("cannot tell").and(contains("--stable")));
}

#[test]
fn a_writer_is_seen_through_another_name() {
    let fixture = Fixture::new();
    let _writer = hold(&fixture, "<>", "data");
    fixture
        .sh("ln data hard; ln -s data soft; sd -n 1 --any -f hard -f soft --closed")
        .code(1)
        .stderr(contains("soft: still open"));
}

#[test]
fn a_shared_map_is_a_writer() {
    let fixture = Fixture::new();
    fixture.write("map.c", "#include <fcntl.h>\n#include <sys/mman.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
        int main() { int fd = open(\"data\", O_RDWR); mmap(0, 1, PROT_WRITE, MAP_SHARED, fd, 0); close(fd);\n\
        return WEXITSTATUS(system(\"sd -n 1 -f data --closed\")); }");
    fixture
        .sh("echo x >data; cc map.c && ./a.out")
        .code(1)
        .stderr(contains("still open"));
}

#[test]
fn root_takes_no_lease_that_a_writer_could_run_into() {
    // As in a container, with no process that is hidden from root and the file on an overlay.
    let contained = "unshare -pf --mount-proc";
    let overlay = "mkdir low up work top && mount -t overlay -o lowerdir=low,upperdir=up,workdir=work overlay top";
    let probe = format!("{contained} sh -c '{overlay} && strace -o /dev/null true'");
    if available("namespaces, overlayfs and strace", &probe) {
        let check = "touch top/data && strace -f -o calls sd -n 1 -f top/data --closed";
        sh(&format!(
            "{contained} sh -c '{overlay} && {check}' && cat calls"
        ))
        .stdout(contains("/proc/1/fd").and(contains("F_SETLEASE").not()));
    }
}

#[test]
fn a_folder_or_a_pipe_is_never_closed() {
    sh("mkfifo pipe; sd -n 1 --any -f . -f pipe --closed")
        .code(1)
        .stderr(contains("needs a regular file").count(2));
}

#[test]
fn a_file_to_compare_with_that_cannot_be_looked_at_is_not_missing() {
    sh("ln -s loop loop; sd -n 1 -f . --newer loop")
        .code(1)
        .stderr(contains("--newer loop: "));
}

#[test]
fn the_file_is_the_first_match_by_name_that_passed_the_first_glob() {
    let files =
        "mkdir in; touch in/0; for name in $(seq 50 -1 10); do echo x >\"in/$name a\"; done";
    for (globs, file) in [
        ("--glob 'in/*' --glob 'i*'", "in/0"),
        ("--glob 'in/*' --non-empty", "in/10 a"),
        ("--glob './in/2*' --closed", "./in/20 a"),
        (
            "--invert --glob 'x*' --fail-if --glob 'y*' --next --glob '**/3*'",
            "in/30 a",
        ),
    ] {
        sh(&format!("{files}; sd {globs} -- printenv SMARTDELAY_FILE")).stdout(format!("{file}\n"));
    }
}

#[test]
fn the_file_keeps_its_bytes_and_its_root() {
    sh(r#"touch $'\xff\n'; sd --glob "$PWD/*" -- sh -c 'cd /; rm "$SMARTDELAY_FILE"' && ls"#)
        .stdout("");
}

#[test]
fn a_link_to_nowhere_is_called_that() {
    for (check, reason) in [
        ("-f link", "file link: a link to nowhere"),
        (
            "-f link/below",
            "file link/below: link is a link to nowhere",
        ),
        ("--log link x", "log link: a link to nowhere"),
        ("-f good/below", "file good/below: not found"),
    ] {
        sh(&format!(
            "ln -s nowhere link; ln -s . good; sd -n 1 {check}"
        ))
        .code(1)
        .stderr(contains(reason));
    }
}

#[test]
fn closed_is_refused_without_a_file() {
    assert_refused(
        "sd --gone a --closed -- ran",
        "--closed needs --file or --glob",
    );
}
