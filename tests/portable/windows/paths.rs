//! Paths with drive letters, either slash, spaces and any letter case.

use crate::fixture::*;

fn with_file() -> Fixture {
    let fixture = Fixture::new();
    fixture.sh("helper mkdir 'My Files' + write 'My Files/Café.Log' ready");
    fixture
}

/// The ways to write `name` in the folder `My Files`.
fn spellings(fixture: &Fixture, name: &str) -> Vec<String> {
    let whole = format!(r"{}\My Files\{name}", fixture.folder());
    let (drive, from_root) = whole.split_at(2);
    vec![
        format!(r"My Files\{name}"),
        format!(r".\my files/{name}"),
        format!(r"..\WORK\My Files\\{name}"),
        format!(r"{drive}My Files\{name}"),
        format!(r"\\?\{whole}"),
        from_root.into(),
        whole.replace('\\', "/"),
        whole.to_lowercase(),
        whole.to_uppercase(),
        whole,
    ]
}

#[test]
fn a_file_is_found_however_it_is_spelled() {
    let fixture = with_file();
    for path in spellings(&fixture, "Café.Log") {
        fixture
            .sh(&format!("sd -n 1 --non-empty --file '{path}'"))
            .success();
    }
}

#[test]
fn a_glob_matches_however_it_is_spelled() {
    let fixture = with_file();
    for pattern in spellings(&fixture, "Café*.Log") {
        fixture.sh(&format!("sd -n 1 --glob '{pattern}'")).success();
    }
}

#[test]
fn a_log_is_read_however_it_is_spelled() {
    let fixture = with_file();
    for path in spellings(&fixture, "Café.Log") {
        fixture
            .sh(&format!("sd -n 1 --log '{path}' ready"))
            .success();
    }
}

#[test]
fn a_backslash_in_a_glob_separates_and_escapes_nothing() {
    let fixture = with_file();
    for (pattern, status) in [
        (r"**\*.log", 0),
        (r"my*\[b-d]af?.*", 0),
        (r"*\", 0),
        (r"*\*\", 1),
        (r"*\*.txt", 1),
    ] {
        fixture
            .sh(&format!("sd -n 1 --glob '{pattern}'"))
            .code(status);
    }
}

#[test]
fn what_comes_in_another_case_is_noticed() {
    for check in [
        r#"--file "$PWD\OUT DIR\DONE.TXT""#,
        r#"--glob "$PWD\OUT*\*.TXT""#,
        "--log 'OUT DIR/DONE.TXT' up",
    ] {
        assert_noticed(
            "true",
            check,
            "helper mkdir 'out dir' + write 'out dir/done.txt' up",
        );
    }
}

#[test]
fn the_match_is_handed_on_as_a_path_that_opens() {
    with_file()
        .sh(r#"sd --glob "$PWD/my*/*.log" -- cat @SMARTDELAY_FILE"#)
        .stdout("ready\n");
}

#[test]
fn a_file_url_may_have_a_drive() {
    let fixture = with_file();
    let folder = fixture.folder().replace('\\', "/");
    fixture
        .sh(&format!(
            "sd -n 1 --for 'file:///{folder}/My%20Files/Caf%C3%A9.Log'"
        ))
        .success();
}

#[test]
fn a_path_with_a_drive_is_taken_for_no_address_and_no_secret() {
    let fixture = Fixture::new();
    let path = format!(r"{}\me@work\absent", fixture.folder());
    fixture
        .sh(&format!("sd -n 1 --file '{path}'"))
        .code(1)
        .stderr(contains(format!("file {path}: not found")).and(contains("hint").not()));
}

#[test]
fn one_file_in_two_cases_is_not_overwritten() {
    assert_refused(
        "touch j; sd --journal j --report J ran",
        "--report would overwrite",
    );
    assert_refused("sd --journal j --report J ran", "--report would overwrite");
}

#[test]
fn nul_takes_a_report() {
    sh("sd -q --report NUL true").stderr("");
}
