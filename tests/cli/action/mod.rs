//! The GitHub action, run as a runner would: the command and the variables come from action.yml.

mod across_steps;
mod binary;
mod definition;
mod inputs;
mod results;
mod script;
mod wait;

use crate::fixture::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const ACTION: &str = include_str!("../../../action.yml");

const SERVER: [(&str, &str); 2] = [
    ("start", "echo $$ >>server\necho up\nexec sleep 1000"),
    ("wait-options", "--says up"),
];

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
            export GITHUB_WORKSPACE=$PWD SMARTDELAY_DELAY=1ms
            : >outputs
            {}
            [ -e path ] && PATH=$(<path):$PATH
            cd {}
            {}"#,
            quoted(CHECKOUT),
            variables.join(" "),
            self.setup,
            quoted(value("working-directory")),
            step_command(),
        ))
    }

    fn step(&self, inputs: Inputs) -> Assert {
        self.start(inputs).finish()
    }

    /// Those of the last step.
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
