//! Where output goes.

use crate::fixture::*;

const SECOND_TIME: &str =
    "-q -d 1ms helper print out @SMARTDELAY_ATTEMPT + warn err @SMARTDELAY_ATTEMPT + pass-on 2";

#[test]
fn each_mode_sends_output_where_it_says() {
    for (options, status, stdout, stderr) in [
        ("", 0, "out 1out 2", "err 1\nerr 2\n"),
        ("--output clean", 0, "out 2", "err 1\nout 1err 2\n"),
        ("--output last", 0, "out 2", "err 2\n"),
        ("--output clean -n 1", 1, "", "err 1\nout 1"),
        ("--output last -n 1", 1, "out 1", "err 1\n"),
    ] {
        sh(&format!("sd {options} {SECOND_TIME}"))
            .code(status)
            .stdout(stdout)
            .stderr(stderr);
    }
    sh("sd --output clean --stable 50ms -d 10ms echo once")
        .success()
        .stdout("once\n");
}

#[test]
fn retries_into_a_pipe_go_on_until_its_reader_has_gone() {
    let (fixture, (reader, writer)) = (Fixture::new(), std::io::pipe().unwrap());
    let script = "sd -n unlimited -d 1ms false";
    let mut run = fixture.start_adjusted(script, |command| _ = command.stdout(writer));
    run.await_stderr("attempt 2 failed");
    drop(reader);
    run.finish()
        .code(predicate::ne(0))
        .stderr(contains("reader of stdout has gone"));
}

#[test]
fn much_output_of_any_bytes_arrives_as_it_was() {
    let (fixture, bytes) = (Fixture::new(), b"\xff\r\n\0\x1a\n".repeat(500_000));
    fixture.write("data", &bytes);
    for options in ["", "--expect '.?'", "--output clean", "--output last"] {
        let ended = fixture.sh(&format!("sd -n 1 {options} cat data"));
        assert!(ended.get_output().stdout == bytes, "{options}");
    }
}
