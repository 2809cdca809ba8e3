//! The GitHub action, run as a runner would: the command and the variables come from action.yml.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;

use crate::fixture::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const ACTION: &str = include_str!("../../action.yml");
const SCRIPT: &str = include_str!("../../packaging/action/step.sh");

type Inputs<'a> = &'a [(&'a str, &'a str)];

/// The keys under a top-level key of action.yml, each with its default.
fn declared(section: &str) -> Vec<(&'static str, &'static str)> {
    let lines = ACTION.lines().skip_while(|line| *line != section).skip(1);
    let mut found = Vec::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        if let Some(default) = line.strip_prefix("    default: ") {
            let (key, _) = found.pop().unwrap();
            found.push((key, default.trim_matches('\'')));
        } else if !line.starts_with("    ") {
            found.push((line.trim().trim_end_matches(':'), ""));
        }
    }
    found
}

/// Each key of the step that is set to an input, with that input's name.
fn passed_inputs() -> Vec<(&'static str, &'static str)> {
    let passed = |line: &'static str| line.trim().strip_suffix(" }}")?.split_once(": ${{ inputs.");
    ACTION.lines().filter_map(passed).collect()
}

fn step_command() -> &'static str {
    let command = ACTION
        .lines()
        .find_map(|line| line.strip_prefix("      run: "));
    command.unwrap()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A job, whose runner's files are `outputs`, `summary` and `path`.
struct Job {
    fixture: Fixture,
    /// Shell code that runs before each step.
    setup: String,
}

impl Job {
    fn new() -> Self {
        let fixture = Fixture::new();
        std::fs::create_dir(fixture.path("runner temp")).unwrap();
        Self {
            fixture,
            setup: String::new(),
        }
    }

    fn with_setup(setup: &str) -> Self {
        Self {
            setup: setup.into(),
            ..Self::new()
        }
    }

    /// Its PATH has no smartdelay, and no cargo until a test puts one in `tools`.
    fn without_smartdelay() -> Self {
        let job = Self::with_setup("PATH=$PWD/tools");
        let link = "mkdir tools && ln -s $(type -P bash cat ln mkdir mktemp rm) tools";
        job.fixture.sh(link).success();
        job
    }

    fn with_cargo(script: &str) -> Self {
        let job = Self::without_smartdelay();
        job.fixture.program("cargo", script);
        symlink("../../bin/cargo", job.fixture.path("tools/cargo")).unwrap();
        job
    }

    fn start(&self, inputs: Inputs) -> Running {
        let values = [inputs, &declared("inputs:")].concat();
        let value = |input| values.iter().find(|(name, _)| *name == input).unwrap().1;
        let variables: Vec<String> = passed_inputs()
            .into_iter()
            .filter(|(key, _)| *key != "working-directory")
            .map(|(variable, input)| format!("{variable}={}", quoted(value(input))))
            .collect();
        self.fixture.start(&format!(
            r#"export RUNNER_OS=Linux RUNNER_TEMP="$PWD/runner temp" GITHUB_ACTION_PATH={} {}
            export GITHUB_OUTPUT=$PWD/outputs GITHUB_STEP_SUMMARY=$PWD/summary GITHUB_PATH=$PWD/path
            export SMARTDELAY_DELAY=1ms
            {}
            {}"#,
            quoted(CHECKOUT),
            variables.join(" "),
            self.setup,
            step_command(),
        ))
    }

    fn step(&self, inputs: Inputs) -> Assert {
        self.start(inputs).finish()
    }

    fn outputs(&self) -> String {
        self.fixture.read("outputs").trim().replace('\n', " ")
    }

    /// Of each row in the summary, in order of name: its name, runs, failures and passes on a retry.
    fn rows(&self) -> Vec<String> {
        let summary = self.fixture.read("summary");
        let is_row = |line: &&str| {
            line.starts_with('|') && !line.contains("---") && !line.contains("passed on retry")
        };
        let cells = |line: &str| {
            line.split('|')
                .skip(1)
                .take(4)
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut rows: Vec<String> = summary.lines().filter(is_row).map(cells).collect();
        rows.sort();
        rows
    }
}

/// Asserts that the step fails with `cause`, and that nothing ran. `ran` is a command that would show.
fn assert_step_refused(inputs: Inputs, cause: &str) {
    let job = Job::new();
    job.fixture.program("ran", "touch ran");
    let ended = job.step(inputs).code(125);
    let output = ended.get_output();
    let log = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    assert!(log.contains(cause), "{log}");
    assert!(!job.fixture.exists("ran"));
    assert_eq!(job.outputs(), "outcome=error attempts= exit-code=125");
}

#[test]
fn the_action_passes_every_input_that_the_script_reads() {
    let name = |rest: &'static str| {
        rest.split(|c: char| !c.is_ascii_uppercase() && c != '_')
            .next()
    };
    let read = SCRIPT.split("$SMARTDELAY_INPUT_").skip(1).filter_map(name);
    let mut read: BTreeSet<String> = read
        .map(|name| name.to_lowercase().replace('_', "-"))
        .collect();
    // The runner applies this one.
    read.insert("working-directory".into());
    let inputs = declared("inputs:")
        .into_iter()
        .map(|(name, _)| name.to_owned());
    assert_eq!(read, inputs.collect());

    assert_eq!(passed_inputs().len(), read.len());
    for (key, input) in passed_inputs() {
        let variable = format!(
            "SMARTDELAY_INPUT_{}",
            input.to_uppercase().replace('-', "_")
        );
        assert!(
            key == variable || (key, input) == ("working-directory", key),
            "{key}"
        );
    }
}

#[test]
fn the_action_pastes_nothing_into_a_script() {
    let steps = ACTION.split_once("\nruns:").unwrap().1;
    assert_eq!(steps.matches("${{").count(), passed_inputs().len());
    assert_eq!(steps.matches(" run:").count(), 1);
    assert!(!step_command().contains("${{"));
}

#[test]
fn the_manual_names_every_input_and_output() {
    let manual = include_str!("../../docs/github-action.md");
    for (name, _) in [declared("inputs:"), declared("outputs:")].concat() {
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn a_script_is_retried_until_it_passes() {
    let job = Job::new();
    job.step(&[
        ("run", "echo try\ntest $SMARTDELAY_ATTEMPT = 3"),
        ("name", "flaky"),
    ])
    .success()
    .stdout("try\ntry\ntry\n");
    assert_eq!(job.outputs(), "outcome=success attempts=3 exit-code=0");
    assert_eq!(job.rows(), ["flaky, 1, 0, 1"]);
}

#[test]
fn a_failed_step_keeps_its_status_and_gets_its_table() {
    let job = Job::new();
    job.step(&[("run", "exit 7"), ("attempts", "2")]).code(7);
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=2 exit-code=7");
    assert_eq!(job.rows(), ["exit, 1, 1, 0"]);
}

#[test]
fn the_script_is_bash_and_ends_at_a_failure_within_a_pipeline() {
    let run = "[[ -n $BASH_VERSION ]]\n(exit 3) | cat\necho reached";
    Job::new()
        .step(&[("run", run), ("attempts", "1")])
        .code(3)
        .stdout("");
}

#[test]
fn the_script_has_the_jobs_variables_and_none_of_the_inputs() {
    let job = Job::with_setup("export name=n status=s word=w root=r");
    let run = "echo $name $status $word $root ${!SMARTDELAY_INPUT_@}";
    job.step(&[("run", run), ("options", "-q")])
        .success()
        .stdout("n s w r\n");
}

#[test]
fn the_script_does_not_start_with_int_ignored() {
    let run = "sh -c 'kill -INT $$' || echo $?";
    Job::new().step(&[("run", run)]).success().stdout("130\n");
}

#[test]
fn the_timeout_stops_the_script() {
    let job = Job::new();
    job.step(&[("run", "sleep 1000"), ("timeout", "200ms")])
        .code(124);
    assert_eq!(job.outputs(), "outcome=timeout attempts=1 exit-code=124");
}

#[test]
fn an_attempt_that_times_out_is_followed_by_another() {
    let job = Job::new();
    job.step(&[
        ("run", "sleep 1000"),
        ("attempt-timeout", "50ms"),
        ("attempts", "2"),
    ])
    .code(124);
    assert!(job.outputs().contains("attempts=2"));
}

#[test]
fn a_wait_alone_takes_a_target_from_each_line() {
    let job = Job::new();
    job.fixture.write("here", "");
    let [here, absent] =
        ["here", "absent"].map(|name| job.fixture.path(name).display().to_string());
    let targets = format!("file://{here}\n\n  file://{absent}  \n");
    job.step(&[("for", &targets), ("wait-timeout", "100ms")])
        .code(124);
    assert_eq!(job.rows(), [format!("{here}, {absent}, 1, 1, 0")]);
}

#[test]
fn the_script_never_runs_after_a_failed_wait() {
    let job = Job::new();
    job.step(&[
        ("run", "touch ran"),
        ("wait-options", "--file absent"),
        ("wait-timeout", "100ms"),
    ])
    .code(124);
    assert!(!job.fixture.exists("ran"));
    assert_eq!(job.outputs(), "outcome=timeout attempts= exit-code=124");
}

#[test]
fn after_a_wait_the_script_runs_once_and_its_failure_shows() {
    let job = Job::new();
    job.step(&[
        ("run", "exit 3"),
        ("wait-options", "--file ."),
        ("name", "db"),
    ])
    .code(3);
    assert_eq!(job.outputs(), "outcome=max_attempts attempts=1 exit-code=3");
    assert_eq!(job.rows(), ["db (wait), 1, 0, 0", "db, 1, 1, 0"]);
}

const SERVER: [(&str, &str); 2] = [
    ("start", "echo $$ >>server\necho up\nexec sleep 1000"),
    ("wait-options", "--says up"),
];

#[test]
fn one_server_lasts_through_all_attempts_and_is_then_stopped() {
    let job = Job::new();
    let run = "kill -0 $(cat server)\ntest $SMARTDELAY_ATTEMPT = 2";
    let mut step = job.start(&[
        SERVER[0],
        SERVER[1],
        ("run", run),
        ("attempts", "3"),
        ("name", "e2e"),
    ]);
    step.finish().success();
    assert_eq!(job.outputs(), "outcome=success attempts=2 exit-code=0");
    assert!(job.fixture.lines("server") == 1 && !job.fixture.any_alive("server"));
    assert!(job.rows()[0].starts_with("e2e (with server), 1, 0"));
}

#[test]
fn a_cancelled_step_stops_all_that_it_started_and_gets_its_table() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let job = Job::new();
        let run = "trap 'touch cleaned' EXIT\nsleep 1000 & echo $! >child\ntouch ready\nwait";
        let mut step = job.start(&[SERVER[0], SERVER[1], ("run", run), ("name", "e2e")]);
        job.fixture.await_file("ready");
        step.signal(signal);
        step.finish().code(143);
        assert!(job.fixture.exists("cleaned"));
        assert!(!job.fixture.any_alive("child") && !job.fixture.any_alive("server"));
        assert_eq!(
            job.outputs(),
            "outcome=interrupted attempts=1 exit-code=143"
        );
        assert_eq!(job.rows()[1], "e2e, 1, 1, 0");
    }
}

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
fn shell_syntax_in_an_input_stays_text() {
    let text = r#"$(touch ran) `touch ran` '"; touch ran; * ~ $HOME"#;
    for input in [
        "name",
        "attempts",
        "timeout",
        "attempt-timeout",
        "for",
        "wait-timeout",
        "binary",
        "summary",
    ] {
        let job = Job::new();
        let ended = job.step(&[(input, text), ("run", "true"), ("wait-options", "--file .")]);
        assert!(!job.fixture.exists("ran"), "{input}");
        match input {
            "name" => ended.success().stderr(contains(text)),
            _ => ended.code(125),
        };
    }
}

#[test]
fn options_are_split_at_spaces_outside_quotes_and_never_expanded() {
    let job = Job::new();
    let options = r#"-n 1 --file * --file $(pwd)
        --file 'a "b" $(touch ran)' --file="it's"\d~ --report report"#;
    job.step(&[("wait-options", options)]).code(1);
    let report = job.fixture.json("report");
    let checks = report["checks"].as_array().unwrap();
    let targets: Vec<_> = checks.iter().map(|check| &check["target"]).collect();
    assert_eq!(
        targets,
        ["*", "$(pwd)", r#"a "b" $(touch ran)"#, r"it's\d~"]
    );
}

#[test]
fn options_apply_to_the_script() {
    let job = Job::new();
    job.step(&[
        ("run", "echo access denied; false"),
        ("options", "--stop-match 'access denied'"),
    ])
    .code(1);
    assert_eq!(job.outputs(), "outcome=stopped attempts=1 exit-code=1");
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

#[test]
fn a_stray_word_among_the_options_is_never_run() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--stop-match never ran")],
        "unexpected 'ran'",
    );
    assert_step_refused(&[("run", "ran"), ("options", "-- ran")], "takes no command");
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "-v ran")],
        "unexpected 'ran'",
    );
}

#[test]
fn a_mistake_in_the_scripts_options_is_found_before_a_server_starts() {
    assert_step_refused(
        &[
            ("run", "ran"),
            ("attempts", "many"),
            ("start", "ran"),
            ("wait-options", "--says up"),
        ],
        "'many'",
    );
}

#[test]
fn an_open_quote_is_refused() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--expect it's")],
        "never closed",
    );
}

#[test]
fn an_option_that_runs_nothing_is_no_success() {
    assert_step_refused(&[("run", "ran"), ("options", "--plan")], "recorded no run");
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "--file . --plan")],
        "recorded no run",
    );
}

#[test]
fn inputs_that_cannot_apply_are_refused() {
    assert_step_refused(&[("run", " \n")], "nothing to do");
    assert_step_refused(
        &[("start", "ran"), ("wait-options", "--file .")],
        "'start' needs 'run'",
    );
    assert_step_refused(
        &[("wait-options", "--file ."), ("timeout", "5m")],
        "'wait-timeout'",
    );
    assert_step_refused(
        &[("run", "ran"), ("wait-timeout", "5m")],
        "needs something to wait for",
    );
}

#[test]
fn a_check_among_the_scripts_options_is_refused_since_it_would_end_the_retrying() {
    assert_step_refused(&[("run", "ran"), ("options", "--file .")], "takes no check");
}

#[test]
fn a_wait_for_nothing_is_refused() {
    assert_step_refused(
        &[("run", "ran"), ("wait-options", "--stable 1s")],
        "nothing to wait for",
    );
}

#[test]
fn a_journal_among_the_options_is_refused_rather_than_dropped() {
    assert_step_refused(
        &[("run", "ran"), ("options", "--journal mine")],
        "SMARTDELAY_JOURNAL",
    );
}

#[test]
fn the_binary_may_be_named() {
    let job = Job::without_smartdelay();
    symlink(binary(), job.fixture.path("my sd")).unwrap();
    job.step(&[("run", "true"), ("binary", "./my sd")])
        .success();
    assert_eq!(job.rows(), ["true, 1, 0, 0"]);
}

#[test]
fn a_named_binary_that_is_missing_is_not_replaced_by_another() {
    assert_step_refused(
        &[("run", "ran"), ("binary", "./absent")],
        "no executable file",
    );
}

#[test]
fn with_no_binary_one_is_built_from_the_actions_checkout_and_put_on_the_path() {
    // A stand-in for the build, which takes minutes.
    let job = Job::with_cargo(&format!(
        r#"echo "$PWD" >>"$HOME/builds"
        while [ "$1" != --root ]; do shift; done
        mkdir -p "$2/bin" && ln -s {} "$2/bin/smartdelay""#,
        quoted(&binary())
    ));
    job.step(&[("run", "smartdelay --version")]).success();
    assert_eq!(job.fixture.read("builds").trim(), CHECKOUT);
    job.fixture
        .sh(r#""$(cat path)/smartdelay" --version"#)
        .success();
}

#[test]
fn a_failed_build_fails_the_step() {
    let ended = Job::with_cargo("exit 101").step(&[("run", "true")]);
    ended
        .code(125)
        .stdout(contains("cargo could not build smartdelay"));
}

#[test]
fn with_neither_a_binary_nor_cargo_the_error_says_what_to_do() {
    let ended = Job::without_smartdelay().step(&[("run", "true")]);
    ended
        .code(125)
        .stdout(contains("neither smartdelay nor cargo"));
}
