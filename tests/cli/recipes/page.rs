//! Finds the examples in a page of the manual.

use regex_automata::meta::Regex;

pub const README: &str = include_str!("../../../README.md");
pub const RECIPES: &str = include_str!("../../../docs/recipes.md");
pub const RUNNING: &str = include_str!("../../../docs/running.md");
pub const CHECKS: &str = include_str!("../../../docs/checks.md");
pub const TARGETS: &str = include_str!("../../../docs/targets.md");
pub const SERVICES: &str = include_str!("../../../docs/services.md");

pub struct Example {
    /// What a shell must run to do as the example does.
    pub script: String,
    /// The output that the page shows for it.
    pub shown: String,
}

/// The example under a heading of docs/recipes.md.
pub fn recipe(heading: &str) -> Example {
    example_after(RECIPES, &format!("### {heading}\n"))
}

/// The language and the body of the first fenced block that follows `text`.
pub fn block_after<'a>(page: &'a str, text: &str) -> (&'a str, &'a str) {
    let (_, rest) = page.split_once(text).expect(text);
    let block = rest.split("```").nth(1).expect(text);
    block.split_once('\n').unwrap()
}

/// The first fenced block that follows `text`, made ready to run.
pub fn example_after(page: &str, text: &str) -> Example {
    let (language, body) = block_after(page, text);
    let script = match language {
        "console" => return transcript(body),
        "sh" => body.into(),
        "yaml" => match body.strip_prefix("- run: |\n") {
            Some(step) => step.into(),
            None => one_line_steps(body),
        },
        "make" => format!("cat >Makefile <<'END'\n{body}END\nmake -s"),
        "crontab" => format!("sh <<'END'\n{}END", body.splitn(6, ' ').last().unwrap()),
        "ini" => start_of_unit(body),
        "dockerfile" => {
            let list = body.strip_prefix("ENTRYPOINT").unwrap();
            let words: Vec<String> = serde_json::from_str(list).unwrap();
            format!(r#"exec {} "$@""#, words.join(" "))
        }
        _ => panic!("no way to run {language}"),
    };
    Example {
        script,
        shown: String::new(),
    }
}

/// A line for each step of a job.
fn one_line_steps(body: &str) -> String {
    let lines = body.split_inclusive('\n');
    lines
        .filter_map(|line| line.strip_prefix("- run: "))
        .collect()
}

/// The value of a setting in a systemd unit.
pub fn setting<'a>(unit: &'a str, key: &str) -> &'a str {
    let mut settings = unit.lines().filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| *name == key).expect(key).1
}

/// Starts a unit's commands in systemd's order, and then stops its main process.
fn start_of_unit(unit: &str) -> String {
    let [before, main, after] =
        ["ExecStartPre", "ExecStart", "ExecStartPost"].map(|key| setting(unit, key));
    format!(
        "{before}\n{main} >/dev/null & MAINPID=$!\ntrap 'kill $MAINPID && wait $MAINPID || :' EXIT\n{after}"
    )
}

/// Separates what is typed from what is printed.
fn transcript(body: &str) -> Example {
    let (mut script, mut shown) = (String::new(), String::new());
    for line in body.split_inclusive('\n') {
        match line.strip_prefix("$ ") {
            Some(command) => script += command,
            None if script.ends_with("\\\n") => script += line,
            None => shown += line,
        }
    }
    Example { script, shown }
}

/// The "write" column of the table under a heading of docs/recipes.md.
pub fn translations(heading: &str) -> Vec<&'static str> {
    let (_, rest) = RECIPES
        .split_once(&format!("### {heading}\n"))
        .expect(heading);
    let section = rest.lines().take_while(|line| !line.starts_with('#'));
    let rows = section.filter(|line| line.starts_with("| `"));
    let commands: Vec<_> = rows
        .map(|row| row.split('|').nth(2).unwrap().trim().trim_matches('`'))
        .collect();
    assert!(!commands.is_empty(), "no table under {heading}");
    commands
}

/// Asserts that `printed` is what the page shows for `example`.
pub fn assert_as_shown(example: &Example, printed: &[u8]) {
    assert_eq!(
        without_durations(&String::from_utf8_lossy(printed)),
        without_durations(&example.shown)
    );
}

/// `output` with each duration replaced, since those differ from run to run.
fn without_durations(output: &str) -> String {
    let duration = Regex::new(r"\b[0-9.]+m?s\b").unwrap();
    let between: Vec<_> = duration.split(output).map(|span| &output[span]).collect();
    between.join("DUR")
}
