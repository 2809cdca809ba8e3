//! The folder: where it is, who may see it, and what may be lying in it.

use super::Stack;
use crate::fixture::*;

#[test]
fn it_is_private_and_git_ignores_it() {
    if available("git", "git --version") {
        Stack::new()
            .sh("git init -q; up db; stat -c %a .smartdelay; git status --porcelain .smartdelay")
            .stdout("700\n");
    }
}

#[test]
fn one_that_came_with_a_checkout_is_made_private() {
    Stack::new()
        .sh("mkdir -m 775 .smartdelay; touch .smartdelay/old.log; up db; stat -c %a .smartdelay")
        .stdout("700\n");
}

#[test]
fn the_variable_names_another() {
    Stack::new()
        .sh("export SMARTDELAY_DIR=$PWD/a/b; up db; (cd /; sd -q --stop db); ls -d .smartdelay a/b/db.log; gone")
        .stdout("a/b/db.log\n");
}

#[test]
fn a_named_folder_that_holds_other_things_is_left_as_it_is() {
    Stack::new()
        .sh("chmod 755 .; touch mine; export SMARTDELAY_DIR=.; up db && sd -q --stop && stat -c %a . && test -e db.log && test ! -e .gitignore")
        .success()
        .stdout("755\n");
}

#[test]
fn one_that_cannot_be_used_is_an_error_in_the_report_and_the_journal() {
    for run in [
        "sd --report r --journal j --supervise true",
        "up db --report r --journal j",
    ] {
        let stack = Stack::new();
        stack
            .sh(&format!("touch f; SMARTDELAY_DIR=f {run}"))
            .code(125);
        assert_eq!(stack.json("r")["outcome"], "error");
        assert_eq!(stack.lines("j"), 1);
    }
}

#[test]
fn a_named_folder_that_others_can_write_to_is_refused() {
    Stack::new()
        .sh("mkdir -m 1777 open; touch open/theirs; SMARTDELAY_DIR=open up db")
        .code(125)
        .stderr(contains("other users can write to it"));
}

#[test]
fn any_depth_works() {
    Stack::new().sh(
        "deep=$PWD$(printf '/%099d' $(seq 20)); mkdir -p $deep; cd $deep; name=$(printf %064d 0)
         sd --supervise sh -c \"up $name && sd --status\" &&
         export SMARTDELAY_DIR=$deep/state && up $name && sd --status && sd --stop && gone",
    );
}

#[test]
fn a_holder_that_was_killed_takes_its_service_with_it_and_is_shown_as_lost() {
    let stack = Stack::new();
    stack.sh(&format!(
        "up db; kill -KILL {}; gone",
        stack.holder_of("db")
    ));
    stack.sh("sd --status").code(1).stdout(contains("lost"));
    stack
        .sh("sd --stop")
        .stderr(contains("warning: db is not running"));
    stack.sh("sd -q --stop").stderr("");
}

#[test]
fn a_name_that_is_lost_can_be_detached_again() {
    let stack = Stack::new();
    stack.sh(&format!(
        "up db; kill -KILL {}; gone; up db && sd --status",
        stack.holder_of("db")
    ));
}

#[test]
fn a_copy_of_a_folder_cannot_stop_the_services_of_the_original() {
    let stack = Stack::new();
    stack.sh("up db");
    for copy in ["cp -a", "cp -al", "cp -as"] {
        stack
            .sh(&format!(
                "rm -rf other; mkdir other; {copy} $PWD/.smartdelay other; cd other; sd --stop"
            ))
            .stderr(contains("the folder is old or a copy"));
        stack.sh("sd --status db");
    }
}

#[test]
fn what_a_file_says_is_neither_signalled_nor_run() {
    let stack = Stack::new();
    stack
        .sh(r#"sleep 999 & mkdir .smartdelay
               echo "{\"version\":1,\"pid\":$!,\"holder_pid\":$!,\"options\":[\"teardown touch ran\"]}" >.smartdelay/db.holder
               sd --stop && kill -0 $! && ! ls ran"#)
        .stderr(contains("db is not running"));
}

#[test]
fn a_log_that_is_a_link_is_neither_read_nor_written() {
    let stack = Stack::new();
    stack.sh("echo secret >precious; mkdir .smartdelay; ln -s ../precious .smartdelay/db.log");
    stack.sh("sd --logs").code(125).stdout("");
    stack.sh("up db");
    assert_eq!(stack.read("precious"), "secret\n");
}

#[test]
fn a_log_that_is_a_pipe_hangs_nothing() {
    sh("mkdir .smartdelay; mkfifo .smartdelay/db.log; sd --logs")
        .code(125)
        .stderr(contains(".smartdelay/db.log is no plain file"));
}

#[test]
fn a_folder_of_no_use_gets_a_plain_message() {
    for (damage, cause) in [
        ("touch .smartdelay", "it is no folder"),
        ("mkdir real; ln -s real .smartdelay", "it is a link"),
        (
            "mkdir -p .smartdelay/db.holder",
            "cannot remove .smartdelay/db.holder",
        ),
        (
            "mkdir -p .smartdelay/db.log",
            "cannot remove .smartdelay/db.log",
        ),
    ] {
        assert_refused(
            &format!("{damage}; sd --name db --start ran -f . --detach"),
            cause,
        );
    }
}

#[test]
fn another_users_folder_is_refused() {
    if available("root", "touch x; chown 65534 x") {
        let theirs = "mkdir .smartdelay; chown 65534 .smartdelay";
        assert_refused(
            &format!("{theirs}; sd --stop"),
            "it belongs to another user",
        );
    }
}

#[test]
fn a_read_only_folder_gets_a_plain_message() {
    if available("a mount namespace", "unshare -m mount -t tmpfs tmpfs .") {
        let mount = "mkdir .smartdelay; mount -t tmpfs -o ro,mode=700 tmpfs .smartdelay";
        assert_refused(
            &format!("unshare -m sh -c '{mount}; sd --name db --start ran -f . --detach'"),
            "cannot keep services in .smartdelay: read-only file system",
        );
    }
}

#[test]
fn the_sockets_of_other_programs_are_left_alone() {
    Stack::new().sh("mkdir -m 700 run; touch run/db.sock; export SMARTDELAY_DIR=run; up db && sd --stop && ls run/db.sock");
}
