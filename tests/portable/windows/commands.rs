//! How a command is found and started, and what ends with it.

use std::fs;

use crate::fixture::*;
use crate::trees::FAMILY;

/// Has `tool.cmd` in `My Tools`, which hands its arguments to the helper as npm's batch files do to Node.js.
fn with_batch_file() -> Fixture {
    let fixture = Fixture::new();
    fs::create_dir(fixture.path("My Tools")).unwrap();
    fs::copy(program("helper"), fixture.path("My Tools/helper.exe")).unwrap();
    fixture.write("My Tools/tool.cmd", "@\"%~dp0helper.exe\" %*\r\n");
    // npm puts a script for sh beside it.
    fixture.write("My Tools/tool", "#!/bin/sh\n");
    fixture
}

const WITH_TOOLS: &str = r#"PATH="$PWD\My Tools" sd"#;

#[test]
fn a_batch_file_is_found_through_pathext_and_its_status_is_passed_on() {
    let fixture = with_batch_file();
    for command in [
        "tool",
        "TOOL",
        "tool.cmd",
        r"'.\My Tools\tool'",
        "'My Tools/tool'",
    ] {
        fixture
            .sh(&format!("{WITH_TOOLS} -n 1 {command} echo ran + exit 7"))
            .code(7)
            .stdout("ran\n");
    }
}

#[test]
fn an_extension_that_pathext_lacks_is_not_tried() {
    with_batch_file()
        .sh(&format!("PATHEXT=.EXE {WITH_TOOLS} tool true"))
        .code(127);
}

#[test]
fn a_batch_file_gets_its_arguments_as_they_were_typed() {
    let fixture = with_batch_file();
    let arguments = [
        "a b",
        "",
        r#"say "hi""#,
        r#"odd " & echo broken"#,
        "a&b",
        "a && b",
        "100%",
        "%PATH%",
        "%1",
        "!PATH!",
        "a^b",
        "<a|b>",
        "(a;b,c=d)",
        "café Größe 日本",
        r"c:\a b\",
    ];
    let typed = arguments.map(|argument| format!("'{argument}'")).join(" ");
    let expected = arguments.map(|argument| format!("[{argument}]")).concat();
    for before in ["-n 1", "-f . --", "--supervise"] {
        fixture
            .sh(&format!("{WITH_TOOLS} {before} tool arguments {typed}"))
            .stdout(expected.clone());
    }
}

#[test]
fn an_argument_that_no_batch_file_can_be_given_runs_nothing() {
    let fixture = with_batch_file();
    fixture
        .sh(&format!("{WITH_TOOLS} tool touch ran 'a\nb'"))
        .code(126)
        .stderr(contains("after 1 attempt"));
    assert!(!fixture.exists("ran"));
}

#[test]
fn a_file_that_is_no_program_is_tried_once() {
    for file in ["script.sh", "text.exe"] {
        sh(&format!(r"echo text >{file}; sd .\{file}"))
            .code(126)
            .stderr(contains("after 1 attempt"));
    }
}

#[test]
fn a_script_reaches_cmd_as_it_was_typed() {
    with_batch_file()
        .sh(r#"sd -n 1 -c '"My Tools\helper.exe" arguments "a & b" %SMARTDELAY_ATTEMPT% café'"#)
        .stdout("[a & b][1][café]");
}

/// Runs `--bash` with a `bash` first on the PATH, as WSL's launcher is, and with these further programs.
fn run_bash_beside(programs: &[&str]) -> Assert {
    let fixture = Fixture::new();
    fixture.sh("helper mkdir System32 Git/cmd Git/bin");
    for path in [&["System32/bash.exe"], programs].concat() {
        fs::copy(program("helper"), fixture.path(path)).unwrap();
    }
    fixture.sh(r#"PATH="$PWD\System32;$PWD\Git\cmd" sd --bash true"#)
}

#[test]
fn bash_is_gits() {
    run_bash_beside(&["Git/cmd/git.exe", "Git/bin/bash.exe"]).stdout(contains(r"Git\bin\bash.exe"));
}

#[test]
fn without_git_no_other_bash_is_run() {
    run_bash_beside(&[])
        .code(predicate::in_iter([126, 127]))
        .stdout("")
        .stderr(contains("Git for Windows").and(contains("after 1 attempt")));
}

#[test]
fn a_pipe_is_not_replayed_unasked() {
    Fixture::new()
        .pipe_into("sd -n 2 -d 1ms cat + false", "once\n")
        .code(1)
        .stdout("once\n");
}

#[test]
fn a_commands_grandchild_dies_when_smartdelay_is_killed() {
    for before in ["", "-f . --", "--supervise"] {
        let fixture = Fixture::new();
        let mut run = fixture.start(&format!("sd {before} {FAMILY}"));
        fixture.await_file("up");
        assert!(fixture.any_alive("pids"));
        run.kill();
        until("the end of both", || !fixture.any_alive("pids"));
    }
}

#[test]
fn a_run_ends_while_its_threads_are_at_work() {
    let fixture = Fixture::new();
    let names = Vec::from_iter((0..30).map(|number| number.to_string()));
    names.iter().for_each(|name| fixture.write(name, ""));
    let script = format!("sd -t 150ms --non-empty -f {}", names.join(" -f "));
    for _ in 0..10 {
        fixture.sh(&script).code(124);
    }
}
