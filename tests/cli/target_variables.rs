//! `--for env:NAME`.

use crate::fixture::*;
use crate::server::hung;

#[test]
fn the_file_may_be_a_pipe() {
    let (port, _listener) = hung();
    sh(&format!(
        "echo {port} | DB_FILE=/dev/stdin sd -n 1 --for env:DB"
    ))
    .success();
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
fn a_file_that_hangs_is_left_at_the_deadline() {
    sh("mkfifo f; DB_FILE=f sd -t 100ms --for env:DB")
        .code(125)
        .stderr(contains("DB_FILE names f: timed out"));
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

#[test]
#[cfg(feature = "protocols")]
fn a_value_in_the_form_of_libpq_may_hold_a_url() {
    sh("DB=\"host=$PWD application_name=http://app\" sd -n 1 --for env:DB")
        .code(1)
        .stderr(contains(".s.PGSQL.5432: not found"));
}
