//! The table, the journal and the outputs.

use super::*;

#[test]
fn each_use_in_a_job_tells_only_of_itself() {
    let job = Job::new();
    for name in ["one", "two"] {
        job.step(&[("run", "true"), ("name", name)]).success();
    }
    assert_eq!(job.rows(), ["one, 1, 0, 0", "two, 1, 0, 0"]);
    job.fixture.sh("rmdir 'runner temp'").success();
}

#[test]
fn a_job_can_gather_its_steps_in_one_table() {
    let job = Job::with_setup("export SMARTDELAY_JOURNAL=$PWD/journal");
    for _ in 0..2 {
        job.step(&[("run", "true"), ("summary", "false")]).success();
    }
    job.fixture.sh("sd --summarize journal >>summary").success();
    assert_eq!(job.rows(), ["true, 2, 0, 0"]);
}

#[test]
fn a_summary_that_cannot_be_written_does_not_fail_the_step() {
    let job = Job::with_setup("GITHUB_STEP_SUMMARY=absent/summary");
    job.step(&[("run", "true")])
        .success()
        .stderr(contains("absent/summary"));
}

#[test]
fn the_default_name_shows_no_assignment() {
    let job = Job::new();
    job.step(&[("run", "# Log in.\n\nTOKEN=secret true")])
        .success();
    assert_eq!(job.rows(), ["run, 1, 0, 0"]);
}

#[test]
fn a_name_cannot_pass_for_an_output() {
    let job = Job::new();
    job.step(&[
        ("run", "false"),
        ("attempts", "1"),
        ("name", r#"","outcome":"success","attempts":9"#),
    ])
    .code(1);
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=1 exit-code=1");
}
