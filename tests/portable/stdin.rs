//! Every attempt gets the same input.

use crate::fixture::*;

/// Reads ten bytes, then 100,000, and succeeds only the third time, when it prints all.
const THIRD_TIME: &str =
    "-n 3 -d 1ms helper on 1 skip 10 + on 2 skip 100000 + on 3 cat + pass-on 3";

fn inputs() -> [String; 4] {
    [0, 1, 5000, 400_000].map(|lines| (1..=lines).map(|line| format!("{line}\n")).collect())
}

#[test]
fn every_attempt_gets_all_of_a_pipe_under_replay() {
    for input in inputs() {
        let ended = Fixture::new().pipe_into(&format!("sd --stdin replay {THIRD_TIME}"), &*input);
        assert!(ended.text() == input);
    }
}

#[test]
fn every_attempt_gets_all_of_a_file() {
    for input in inputs() {
        let fixture = Fixture::new();
        fixture.write("data", &input);
        assert!(fixture.sh(&format!("<data sd {THIRD_TIME}")).text() == input);
    }
}

#[test]
fn under_inherit_an_attempt_gets_only_what_is_left() {
    Fixture::new()
        .pipe_into(
            "sd --stdin inherit -n 2 -d 1ms helper cat + false",
            "once\n",
        )
        .code(1)
        .stdout("once\n");
}

#[test]
fn a_producer_that_stalls_holds_nothing_up() {
    let fixture = Fixture::new();
    for (arguments, status) in [("true", 0), ("-t 300ms cat", 124)] {
        let (reader, _writer) = std::io::pipe().unwrap();
        fixture
            .start_with(&format!("sd --stdin replay {arguments}"), reader)
            .finish()
            .code(status);
    }
}
