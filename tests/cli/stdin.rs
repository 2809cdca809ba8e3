//! Every attempt gets the same input, and nothing is taken that none read.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::fixture::*;

/// Reads ten bytes, then 100,000, then all, and succeeds only the third time.
const THIRD_TIME: &str = "-d 1ms -c 'case $SMARTDELAY_ATTEMPT in
    1) dd bs=10 count=1 >/dev/null; false;; 2) head -c 100000 >/dev/null; false;; *) cmp - data;; esac'";

#[test]
fn every_attempt_gets_all_of_a_pipe_unasked() {
    for lines in [0, 1, 5000, 400_000] {
        sh(&format!(
            "seq {lines} >data; cat data | sd -n 3 {THIRD_TIME}"
        ))
        .success();
    }
}

#[test]
fn a_socket_is_replayed_and_keeps_what_was_not_read() {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(b"one\ntwo\nthree\n").unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    let script = "sd -n 2 -d 1ms -c 'read line; echo $line; false'; cat";
    Fixture::new()
        .start_with(script, OwnedFd::from(theirs))
        .finish()
        .stdout("one\none\ntwo\nthree\n");
}

#[test]
fn a_file_is_rewound_to_where_it_stood() {
    sh("seq 3 >data; { read first; sd -n 2 -d 1ms -c 'cat; false'; } <data")
        .code(1)
        .stdout("2\n3\n2\n3\n");
}

#[test]
fn a_loop_around_us_keeps_its_lines() {
    sh("seq 3 | while read line; do sd echo $line; done").stdout("1\n2\n3\n");
    sh("seq 3 | while read line; do sd -n 2 -d 1ms -c \"echo $line; false\"; done")
        .code(1)
        .stdout("1\n1\n2\n2\n3\n3\n");
    sh("seq 4 | while read line; do sd -c \"read next; echo $line+\\$next\"; done")
        .stdout("1+2\n3+4\n");
    sh("seq 20000 >data; cat data | { sd dd bs=1 count=9000; cat; } | cmp - data").success();
}

#[test]
fn inherit_keeps_its_hands_off() {
    sh("seq 2 | sd --stdin inherit -n 2 -d 1ms -c 'read line; echo $line; false'")
        .code(1)
        .stdout("1\n2\n");
}

#[test]
fn input_streams_and_a_producer_that_stalls_holds_nothing_up() {
    for mode in ["auto", "replay"] {
        let open = format!("mkfifo in; exec 3<>in; echo first >&3; <in sd --stdin {mode}");
        sh(&format!("{open} true")).success();
        sh(&format!("{open} head -n 1")).success().stdout("first\n");
        sh(&format!("{open} -t 300ms cat")).code(124);
    }
}

#[test]
fn a_gigabyte_is_replayed_in_little_memory() {
    sh("ulimit -d 16384; data() { yes 0123456789abcdefghijklmnopqrstuvwxyz | head -c 1G; }
        data | sd -d 1ms -c 'cksum; [ $SMARTDELAY_ATTEMPT = 2 ]' >sums && [ \"$(uniq sums)\" = \"$(data | cksum)\" ]")
    .success();
}

#[test]
fn with_no_room_to_keep_the_input_no_attempt_gets_a_part() {
    let script = "head -c 9000000 /dev/zero | sd -c 'cat >/dev/null && echo saw the end'";
    sh(&format!("export TMPDIR=none; {script}"))
        .code(125)
        .stdout("")
        .stderr(contains("temporary file in none"));
    sh(&format!("ulimit -f 2000; {script}"))
        .code(125)
        .stdout("")
        .stderr(contains("file too large"));
    if available("mount namespaces", "unshare -m mount -t tmpfs tmpfs .") {
        sh(&format!(
            "mkdir full; TMPDIR=full unshare -m sh -c \"mount -t tmpfs -o size=2m tmpfs full; {script}\""
        ))
        .code(125)
        .stdout("")
        .stderr(contains("no space left"));
    }
}

#[test]
fn a_command_that_widens_its_pipe_gets_the_input_once() {
    // 1031 is F_SETPIPE_SZ. The pause leaves room to feed the command more than there is.
    let count = "perl -e 'fcntl(STDIN, 1031, 1 << 20) or die; select(undef, undef, undef, 0.2); \
                 local $/; print length <STDIN>'";
    if available("perl", "perl -e 1") {
        sh(&format!("echo hello | sd {count}"))
            .success()
            .stdout("6");
        sh(&format!("seq 20000 | sd {count}"))
            .success()
            .stdout("108894");
    }
}
