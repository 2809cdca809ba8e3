//! `-h` and `--help TOPIC`. Their examples are taken from the screens and run, with only the addresses changed.

mod files;
mod retry;
mod screens;
mod servers;
mod services;
mod timing;

use regex_automata::meta::Regex;
use smartdelay::cli::help::{SUMMARY, TOPICS};

use crate::fixture::*;

/// The name and the text of each topic, and of `-h`.
fn screens() -> impl Iterator<Item = (&'static str, &'static str)> {
    let topics = TOPICS.iter().map(|topic| (topic.name, topic.text));
    topics.chain([("-h", SUMMARY)])
}

/// The indented lines that run smartdelay, each with the lines that continue it.
fn examples(screen: &str) -> Vec<&'static str> {
    let (_, text) = screens().find(|(name, _)| *name == screen).expect(screen);
    let example = Regex::new(r"(?m)^  (\S.*[ (])?smartdelay (.*\\\n)*.*").unwrap();
    let found = example.find_iter(text);
    found.map(|place| text[place.range()].trim()).collect()
}

/// The one example on a screen that holds `words`.
pub fn example(screen: &str, words: &str) -> &'static str {
    let mut found = examples(screen);
    found.retain(|example| example.contains(words));
    assert_eq!(found.len(), 1, "{words} in {screen}: {found:?}");
    found[0]
}

/// A folder with a program `./name` that fails once. It notes each of its runs in `calls`.
fn with_flaky(name: &str) -> Fixture {
    let fixture = Fixture::new();
    let script = "echo \"$@\" >>calls; [ $SMARTDELAY_ATTEMPT = 2 ]";
    local_program(&fixture, name, script);
    fixture
}

/// Makes a shell script that runs as `./name`.
pub fn local_program(fixture: &Fixture, name: &str, script: &str) {
    fixture.program(&format!("local-{name}"), script);
    fixture
        .sh(&format!("ln -s ../bin/local-{name} {name}"))
        .success();
}

#[test]
fn every_example_is_run_by_a_test() {
    let tests = [
        include_str!("files.rs"),
        include_str!("retry.rs"),
        include_str!("servers.rs"),
        include_str!("services.rs"),
        include_str!("timing.rs"),
        include_str!("../real/help.rs"),
    ]
    .concat();
    let call = Regex::new(r#"example\("(.+?)", "(.+?)"\)"#).unwrap();
    let tested: Vec<_> = (call.captures_iter(&tests))
        .map(|found| [1, 2].map(|group| &tests[found.get_group(group).unwrap().range()]))
        .map(|[screen, words]| example(screen, words))
        .collect();
    for (screen, _) in screens() {
        assert!(examples(screen).len() >= 3, "{screen} has few examples");
        for example in examples(screen) {
            assert!(tested.contains(&example), "no test runs {example}");
        }
    }
}
