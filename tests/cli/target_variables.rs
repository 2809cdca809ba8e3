//! `--for env:NAME`.

use crate::fixture::*;
use crate::server::{Port, hung};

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
fn the_file_may_be_a_pipe() {
    let (port, _listener) = hung();
    sh(&format!(
        "echo {port} | DB_FILE=/dev/stdin sd -n 1 --for env:DB"
    ))
    .success();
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
fn a_fault_is_named_and_the_target_is_not_shown() {
    for (setup, cause) in [
        ("", "invalid --for env:DB: neither DB nor DB_FILE is set"),
        ("DB=' '", "it is empty"),
        ("DB=env:DB", "the whole value of a --for"),
        ("DB=SECRET", "the port is missing"),
        ("DB=tcp://u:SECRET@localhost:1", "invalid --for env:DB: "),
        ("DB_FILE=absent", "DB_FILE names absent: no such file"),
        ("DB_FILE=tcp://u:SECRET@localhost:1", "no such file"),
        ("DB_FILE=.", "is a directory"),
        ("DB_FILE=/dev/zero", "larger than 1 MiB"),
        ("touch f; DB_FILE=f", "it is empty"),
        (r"printf 'x://SECRET\351' >f; DB_FILE=f", "it is not UTF-8"),
        (r"printf 'x://a\nSECRET' >f; DB_FILE=f", "several lines"),
        ("echo DB=x://SECRET >f; DB_FILE=f", "no NAME= before it"),
    ] {
        sh(&format!("{setup} sd --for env:DB -- echo ran"))
            .code(125)
            .stdout("")
            .stderr(contains(cause).and(contains("SECRET").not()));
    }
}

#[test]
fn a_variable_that_the_shell_has_expanded_is_refused_and_not_shown() {
    sh("sd --for env:tcp://u:SECRET@localhost:1")
        .code(125)
        .stderr(contains("with no $").and(contains("SECRET").not()));
}

#[test]
fn a_file_that_hangs_is_left_at_the_deadline() {
    sh("mkfifo f; DB_FILE=f sd -t 100ms --for env:DB")
        .code(125)
        .stderr(contains("DB_FILE names f: timed out"));
}

#[test]
fn a_host_may_be_called_env() {
    sh("sd --plan --for env:80").success();
}

#[cfg(feature = "protocols")]
#[test]
fn a_keyword_that_libpq_lacks_is_refused() {
    assert_refused(
        "sd --for \"host=$PWD usr=app\" -- ran",
        "is no keyword of libpq",
    );
}

#[cfg(feature = "protocols")]
#[test]
fn a_bad_port_in_the_variable_is_blamed_on_that() {
    assert_refused(
        "PGPORT=abc sd --for \"host=$PWD\" -- ran",
        "PGPORT must be a number",
    );
}
