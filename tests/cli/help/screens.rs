//! How the screens are asked for, and that they keep up with the options.

use std::collections::BTreeSet;

use clap::{Arg, CommandFactory};
use regex_automata::meta::Regex;
use smartdelay::cli::Args;
use smartdelay::cli::help::{SUMMARY, TOPICS};

use super::{examples, screens};
use crate::fixture::*;

/// No job needs these, or `--for` does the same, so they are left to the whole help.
const IN_NO_TOPIC: [&str; 10] = [
    "--completions",
    "--http",
    "--man",
    "--stdin",
    "--tcp",
    "--tcp-hold",
    "--then",
    "--unix",
    "--version",
    "-h",
];

/// The options of other programs in the examples.
const OF_OTHERS: [&str; 4] = ["-P", "-fsS", "-j", "-w"];

fn spellings(option: &Arg) -> Vec<String> {
    let long = option.get_long().map(|name| format!("--{name}"));
    let short = option.get_short().map(|letter| format!("-{letter}"));
    long.into_iter().chain(short).collect()
}

fn public_options() -> Vec<Vec<String>> {
    let command = Args::command();
    let options = command.get_arguments();
    let public = options.filter(|option| !option.is_hide_set() && !option.is_positional());
    public.map(spellings).collect()
}

fn named_on_screens() -> BTreeSet<String> {
    let option = Regex::new(r"\B--?[a-zA-Z][a-z-]*[a-zA-Z]?").unwrap();
    let named_in = |(_, text): (_, &'static str)| {
        let places = option.find_iter(text);
        places.map(move |place| text[place.range()].replace("-vv", "-v"))
    };
    screens().flat_map(named_in).collect()
}

#[test]
fn every_option_on_a_screen_exists() {
    let real = public_options().concat();
    let mut unknown = named_on_screens();
    unknown.retain(|name| !real.contains(name));
    assert_eq!(Vec::from_iter(unknown), OF_OTHERS);
}

#[test]
fn every_option_is_on_a_screen_or_is_left_out_on_purpose() {
    let named = named_on_screens();
    let mut left_out = public_options();
    left_out.retain(|spellings| !spellings.iter().any(|name| named.contains(name)));
    left_out.sort();
    let left_out: Vec<_> = left_out.iter().map(|spellings| &spellings[0]).collect();
    assert_eq!(left_out, IN_NO_TOPIC);
}

#[test]
fn each_fits_24_lines_of_80_columns_with_a_prompt() {
    for (name, text) in screens() {
        assert!(text.is_ascii() && text.lines().count() < 24, "{name}");
        assert_eq!(text.lines().find(|line| line.len() > 80), None);
    }
}

#[test]
fn each_has_its_examples_first() {
    for (name, text) in screens() {
        assert_eq!(text.lines().nth(2).unwrap().trim(), examples(name)[0]);
    }
}

#[test]
fn the_summary_lists_the_topics() {
    for topic in &TOPICS {
        assert!(SUMMARY.contains(&format!("\n  {} ", topic.name)));
    }
}

#[test]
fn a_topic_is_printed_in_each_way_that_one_would_ask() {
    for topic in &TOPICS {
        for ask in ["--help ", "--help=", "-h ", "-t 5 --help "] {
            sh(&format!("sd {ask}{}", topic.name))
                .success()
                .stdout(topic.text)
                .stderr("");
        }
    }
}

#[test]
fn an_unknown_topic_is_answered_with_the_list() {
    let list = "The topics are retry, files, servers, services, schedules, worker, reports";
    for ask in ["--help ran", "--help=nonsense", "--help ''"] {
        assert_refused(&format!("sd {ask}"), list);
    }
}

#[test]
fn an_unknown_topic_is_answered_with_the_closest() {
    for (word, topic) in [
        ("service", "services"),
        ("HTTP", "servers"),
        ("postgres", "servers"),
        ("triage", "retry"),
        ("glob", "files"),
        ("journal", "reports"),
    ] {
        assert_refused(&format!("sd --help {word}"), &format!("--help {topic}."));
    }
}

#[test]
fn help_before_other_options_or_a_whole_command_is_the_whole_help() {
    for rest in ["", "-t 5 true", "-- retry", "curl --retry 3 localhost"] {
        sh(&format!("sd --help {rest}"))
            .success()
            .stdout(contains("--tcp-hold").and(contains("Environment:")));
    }
    sh("sd -h true").success().stdout(SUMMARY);
}

#[test]
fn help_after_a_command_is_the_commands() {
    for before in ["", "-n 1", "-v --", "--file . --", "--then"] {
        sh(&format!("sd {before} printf '[%s]' --help retry -h"))
            .success()
            .stdout("[--help][retry][-h]");
    }
}

#[test]
fn a_program_with_the_name_of_a_topic_still_runs() {
    let fixture = Fixture::new();
    fixture.program("worker", "echo working");
    for before in ["", "--stop-match --help"] {
        let script = format!("sd -n 1 {before} worker");
        fixture.sh(&script).success().stdout("working\n");
    }
}
