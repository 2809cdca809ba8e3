//! `--for env:NAME`.

use crate::fixture::*;
use crate::support::server::{Port, hung};

#[test]
fn the_target_is_in_the_variable_or_else_in_its_file() {
    let (open, _listener) = hung();
    let closed = Port::closed();
    let closed = closed.number;
    let check = |variables: String| {
        sh(&format!(
            "echo tcp://localhost:{open} >url; {variables} sd -n 1 --for env:DB"
        ))
    };
    check(format!("DB=localhost:{open}")).success();
    check("DB_FILE=url".into()).success();
    check("DB= DB_FILE=url".into()).success();
    check(format!("DB={closed} DB_FILE=url"))
        .code(1)
        .stderr(contains(format!("tcp localhost:{closed}")));
}

#[test]
fn the_file_may_be_saved_as_editors_save_it() {
    let (fixture, (port, _listener)) = (Fixture::new(), hung());
    let text = format!("\u{FEFF}\r\n tcp://localhost:{port} \r\n\r\n");
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide, &wide[2..]] {
        fixture.write("url", bytes);
        fixture.sh("DB_FILE=url sd -n 1 --for env:DB").success();
    }
}

#[test]
fn a_variable_that_the_shell_has_expanded_is_refused_and_not_shown() {
    sh("sd --for env:tcp://u:SECRET@localhost:1")
        .code(125)
        .stderr(contains("with no $").and(contains("SECRET").not()));
}

#[test]
fn a_host_may_be_called_env() {
    sh("sd --plan --for env:80").success();
}

#[test]
fn an_empty_variable_is_told_from_one_that_is_not_set() {
    for (variables, cause) in [
        ("DB=", "DB is empty, and DB_FILE is not set"),
        ("DB_FILE=", "DB is not set, and DB_FILE is empty"),
        ("DB= DB_FILE=", "DB and DB_FILE are both empty"),
    ] {
        assert_refused(&format!("{variables} sd --for env:DB -- ran"), cause);
    }
}
