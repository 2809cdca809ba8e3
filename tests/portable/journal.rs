//! `--name`, the journal and `--summarize`.

use crate::fixture::*;

/// Every format version that has been released. None may ever be changed or removed.
const JOURNAL_1: &str = include_str!("../data/journal-v1.jsonl");
const REPORT_1: &str = include_str!("../data/report-v1.json");

const TABLE: &str = "\
| name        | runs | failed | passed on retry | total | waited | time                 |
| ----------- | ---: | -----: | --------------: | ----: | -----: | -------------------- |
| e2e         |    2 |      1 |               0 | 64.7s |  2.50s | #################### |
| curl        |    2 |      0 |               1 | 3.50s |  1.25s | ##                   |
| db:5432, up |    1 |      1 |               0 | 2.00s |  1.99s | #                    |
";

fn summary(journal: impl AsRef<[u8]>) -> Assert {
    let fixture = Fixture::new();
    fixture.write("j", journal);
    fixture.sh("sd --summarize j").success()
}

fn entries(fixture: &Fixture) -> Vec<Value> {
    fixture
        .read("j")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_name_begins_every_line() {
    let runs = [
        sh("sd --name db -v -n 2 -d 1ms --on-retry false false").code(1),
        sh("sd --name db --fresh true").code(125),
    ];
    let log = runs
        .map(|run| String::from_utf8_lossy(&run.get_output().stderr).into_owned())
        .concat();
    assert!(
        log.lines().count() == 7 && log.lines().all(|line| line.starts_with("smartdelay[db]: ")),
        "{log}"
    );
}

#[test]
fn a_line_of_the_journal_is_the_report_without_its_history() {
    let fixture = Fixture::new();
    let mut report = fixture.report("--name build --journal j -n 2 -d 1ms false");
    report.as_object_mut().unwrap().remove("history").unwrap();
    assert_eq!(entries(&fixture), [report]);
}

#[test]
fn the_variable_names_a_journal_unless_the_flag_does() {
    let fixture = Fixture::new();
    for arguments in [
        "true",
        "-f . -- true",
        "--journal other true",
        "--plan true",
    ] {
        fixture
            .sh(&format!("SMARTDELAY_JOURNAL=j sd {arguments}"))
            .success();
    }
    assert_eq!((fixture.lines("j"), fixture.lines("other")), (2, 1));
}

#[test]
fn fifty_runs_at_once_keep_their_lines_apart() {
    let fixture = Fixture::new();
    let long = "-f . ".repeat(300);
    let start = |name| fixture.start(&format!("sd -q --name {name} --journal j {long}"));
    for mut run in Vec::from_iter((1..=50).map(start)) {
        run.finish().stderr("");
    }
    // A run that gives up on the lock while another is halfway through its line leaves a blank one.
    fixture.write("j", fixture.read("j").replace("\n\n", "\n"));
    let mut names: Vec<u32> = entries(&fixture)
        .iter()
        .map(|entry| entry["name"].as_str().unwrap().parse().unwrap())
        .collect();
    names.sort();
    assert_eq!(names, Vec::from_iter(1..=50));
}

#[test]
fn half_a_line_from_a_run_that_was_killed_spoils_no_other() {
    let fixture = Fixture::new();
    fixture.write("j", format!("{JOURNAL_1}{}", &JOURNAL_1[..50]));
    fixture
        .sh("sd -q --name next --journal j true && sd --summarize j")
        .stdout(contains("| next ").and(contains("| e2e         |    2 |")))
        .stderr("smartdelay: warning: j: line 6 skipped: it is not a whole report of a run\n");
}

#[test]
fn a_journal_that_cannot_be_opened_is_only_a_warning() {
    sh("sd -q --journal no/such/folder true")
        .success()
        .stderr(contains("warning: cannot add to the journal"));
}

#[test]
fn the_report_may_not_overwrite_the_journal() {
    assert_refused("sd --journal j --report j ran", "--report would overwrite");
}

#[test]
fn version_1_is_summarized_longest_first() {
    summary(JOURNAL_1).stdout(TABLE).stderr("");
}

#[test]
fn a_report_of_version_1_is_summarized_too() {
    summary(REPORT_1)
        .stdout(contains("| false |    1 |      1 |"))
        .stderr("");
}

#[test]
fn the_summary_is_the_same_however_the_journal_was_saved() {
    let windows = format!("\u{FEFF}{}", JOURNAL_1.replace('\n', "\r\n\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [
        windows.into(),
        utf16,
        JOURNAL_1.trim_end().replace('\n', "\r").into(),
    ] {
        summary(variant).stdout(TABLE).stderr("");
    }
}

#[test]
fn a_line_of_a_newer_version_is_skipped_and_says_so() {
    summary(format!("{JOURNAL_1}{{\"version\": 2}}\n"))
        .stdout(TABLE)
        .stderr(contains(
            "line 6 skipped: version 2 needs a newer smartdelay",
        ));
}

#[test]
fn many_bad_lines_get_few_warnings() {
    summary("junk\n".repeat(1000))
        .stderr(contains("line 5 skipped").and(contains("995 lines more skipped")));
}

#[test]
fn a_name_stays_text() {
    sh("sd -q --name 'a|b <img src=x>\n\x1b[2J' --journal j true && sd --summarize - <j")
        .stdout(contains(r"| a\|b &lt;img src=x&gt;\\n\\u{1b}\[2J |"));
}

#[test]
fn summarize_runs_nothing_and_needs_its_journal() {
    assert_refused("touch j; sd --summarize j ran", "goes with no other option");
    assert_refused(
        "sd --summarize none",
        &format!("cannot read the journal none: {}", no_such_file()),
    );
}
