//! What people get wrong on a command line, and the words that lead them out.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, CommandFactory, Parser};

use super::Args;
use crate::model::words::{self, escape};

/// What other tools call our options, and how each is written here.
const GUESSES: &[(&[&str], &str)] = &[
    (
        &[
            "retries",
            "retry",
            "tries",
            "attempts",
            "times",
            "max-retries",
            "max-tries",
            "r",
        ],
        "-n N (--max-attempts), which counts the first attempt too",
    ),
    (
        &["count", "file-count"],
        "--match-count N to wait for that many files or lines, or -n N to limit the attempts",
    ),
    (&["forever", "infinite"], "-n unlimited -t 0"),
    (
        &[
            "interval",
            "sleep",
            "wait",
            "period",
            "every",
            "pause",
            "poll",
            "retry-delay",
            "i",
        ],
        "-d DUR (--delay), with -s fixed to keep it the same",
    ),
    (
        &["max-interval", "max-sleep", "max-backoff", "max-wait"],
        "--max-delay DUR",
    ),
    (
        &[
            "backoff",
            "strategy",
            "exponential",
            "linear",
            "fixed",
            "fibonacci",
            "adaptive",
        ],
        "-s NAME (--schedule): fibonacci, adaptive, exponential, linear or fixed",
    ),
    (&["multiplier"], "--factor F"),
    (
        &["deadline", "max-time", "time-limit"],
        "-t DUR (--timeout)",
    ),
    (
        &["until", "until-time", "at"],
        "-t DUR or --retry-for DUR, which take a length of time and no time of day, or --expect REGEX for a command's output",
    ),
    (&["retry-max-time"], "--retry-for DUR"),
    (&["connect-timeout"], "-T DUR (--attempt-timeout)"),
    (&["dry-run", "dryrun"], "--plan"),
    (
        &["port", "host", "address", "p"],
        "--tcp HOST:PORT, or --tcp PORT for localhost",
    ),
    (
        &["url", "uri", "https", "wait-for", "u"],
        "--for URL, or --http URL",
    ),
    (
        &["postgres", "postgresql", "mysql", "redis", "mongodb", "db"],
        "--for URL",
    ),
    (&["path", "exists", "dir"], "--file PATH"),
    (&["socket"], "--unix PATH"),
    (
        &["command", "cmd", "exec", "run"],
        "-c SCRIPT for a check, or -- COMMAND after the checks",
    ),
    (
        &["match", "pattern", "regex", "grep", "contains"],
        "--expect REGEX for a command's output, --http-body REGEX, or --log PATH REGEX",
    ),
    (
        &[
            "fail",
            "fail-on",
            "abort-on",
            "stop-on-output",
            "reject",
            "error",
        ],
        "--stop-match REGEX for text, or --stop-on CODES for an exit status, to end the retries; or --fail-match REGEX to fail an attempt",
    ),
    (
        &["fail-if", "abort-if", "stop-if"],
        "--fail-if CHECK... to end a wait when those checks pass, or --stop-match REGEX for a line of output",
    ),
    (
        &["json", "jq", "jsonpath", "body"],
        "--http-json PATH=VALUE or --http-body REGEX for the answer, or --http-data for the request",
    ),
    (&["fixed-strings", "no-regex"], "-F (--literal)"),
    (&["ignore-case"], "(?i) at the start of the REGEX"),
    (
        &["status", "status-code"],
        "--http-status CODES, or --success-on CODES for a command",
    ),
    (&["header", "H"], "--http-header 'Name: value'"),
    (&["not", "reverse"], "--invert"),
    (&["silent"], "-q (--quiet)"),
    (
        &[
            "pid",
            "wait-pid",
            "waitpid",
            "wait-for-pid",
            "until-pid",
            "after-pid",
        ],
        "--exited PID to wait for that process to end",
    ),
    (
        &["background", "daemon", "daemonize"],
        "--start SCRIPT with --name NAME and --detach",
    ),
    (
        &["follow"],
        "--logs for detached services, or --log PATH REGEX to wait for a line",
    ),
];

/// Our options that, with a value that we would accept, are seldom meant for another program.
const TELLTALE_OPTIONS: &[&str] = &[
    "-n",
    "-t",
    "-T",
    "-d",
    "-s",
    "--max-attempts",
    "--timeout",
    "--attempt-timeout",
    "--delay",
    "--max-delay",
    "--schedule",
    "--expect",
    "--fail-match",
    "--retry-for",
    "--triage",
    "--retry-on",
    "--retry-match",
    "--stop-on",
    "--stop-match",
    "--success-on",
    "--on-retry",
    "--stall",
    "--stable",
    "--for",
    "--while-pid",
];

/// clap's complaint as one line of ours.
pub(super) fn reword(error: &clap::Error, argv: &[OsString]) -> anyhow::Error {
    let reworded = match error.kind() {
        ErrorKind::ArgumentConflict => conflict(error),
        ErrorKind::UnknownArgument => shell_option(error, argv).or_else(|| unknown_option(error)),
        _ => bad_value(error),
    };
    anyhow!(escape(&reworded.unwrap_or_else(|| as_one_line(error))))
}

fn as_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    // That tip would have a mistyped flag run as the command.
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    let lines =
        lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    lines.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ")
}

/// The option that has this `role` in the error, without its value's name.
fn flag(error: &clap::Error, role: ContextKind) -> Option<String> {
    let usage = error.get(role)?.to_string();
    Some(usage.split([' ', ',']).next()?.to_owned())
}

/// "--log does not go with --invert".
fn conflict(error: &clap::Error) -> Option<String> {
    let earlier = flag(error, ContextKind::InvalidArg)?;
    let Some(later) = flag(error, ContextKind::PriorArg).filter(|flag| !flag.is_empty()) else {
        return Some(format!(
            "{earlier} goes with no other option, and with no COMMAND"
        ));
    };
    let why = if earlier == "--literal" || later == "--literal" {
        ": plain text (-F) has no group to capture a value"
    } else {
        ""
    };
    Some(format!("{later} does not go with {earlier}{why}"))
}

pub const SHELLFLAGS_ADVICE: &str = "if smartdelay is a Makefile's SHELL, write `.SHELLFLAGS := --bash`, \
which stops at the first failure as -e does, or `.SHELLFLAGS := -c`";

/// Whether these are letters that people give to a shell beside `-c`.
pub fn are_shell_options(letters: &OsStr) -> bool {
    let letters = letters.as_encoded_bytes();
    !letters.is_empty() && letters.iter().all(|letter| b"eEloux".contains(letter))
}

/// make gives its SHELL `-ec RECIPE` under `.POSIX:`, and many a Makefile asks for `-eu -o pipefail -c`.
fn shell_option(error: &clap::Error, argv: &[OsString]) -> Option<String> {
    let word = error.get(ContextKind::InvalidArg)?.to_string();
    let is_for_a_shell = matches!(&*word, "--norc" | "--noprofile")
        || are_shell_options(word.strip_prefix('-')?.as_ref());
    let before_recipe = argv.iter().nth_back(1)?.to_str()?.strip_prefix('-')?;
    (is_for_a_shell && before_recipe.ends_with('c')).then(|| {
        format!("unexpected argument '{word}', which is a shell's option; {SHELLFLAGS_ADVICE}")
    })
}

fn unknown_option(error: &clap::Error) -> Option<String> {
    let word = error.get(ContextKind::InvalidArg)?.to_string();
    // Several options that were quoted as one word may hold a password, and so may an address.
    if let Some((option, _)) = word.split_once([' ', '\t', '\n', ':']) {
        return Some(format!(
            "unexpected argument '{option} ...': an option and its value are two words"
        ));
    }
    let name = word.trim_start_matches('-').replace('_', "-");
    match GUESSES.iter().find(|(names, _)| names.contains(&&*name)) {
        Some((_, ours)) => Some(format!("unexpected argument '{word}'; use {ours}")),
        None if error.get(ContextKind::SuggestedArg).is_some() => None,
        None => Some(format!(
            "{}; -h leads to the options for each job, and --help lists all",
            as_one_line(error)
        )),
    }
}

fn bad_value(error: &clap::Error) -> Option<String> {
    let value = error.get(ContextKind::InvalidValue)?.to_string();
    let flag = flag(error, ContextKind::InvalidArg)?;
    if value == "--" || our_flags().contains(&OsString::from(&value)) {
        return Some(format!(
            "{flag} has no value before {value} (is a variable unset?)"
        ));
    }
    if value.is_empty() && error.kind() == ErrorKind::InvalidValue {
        return Some(format!("{} (is a variable unset?)", as_one_line(error)));
    }
    // The cause would quote it too.
    if words::may_hold_a_secret(&value) {
        return Some(words::misplaced_address(&flag));
    }
    let for_text = counterpart_for_text(&flag).filter(|_| value.contains(char::is_alphabetic))?;
    Some(format!(
        "{}, or for text use {for_text} REGEX",
        as_one_line(error)
    ))
}

/// The option that does with a pattern what `flag` does with a list of codes.
fn counterpart_for_text(flag: &str) -> Option<&'static str> {
    match flag {
        "--stop-on" => Some("--stop-match"),
        "--retry-on" => Some("--retry-match"),
        "--success-on" => Some("--expect"),
        "--http-status" => Some("--http-body"),
        _ => None,
    }
}

/// Every spelling of every option.
fn our_flags() -> Vec<OsString> {
    let mut flags = Vec::new();
    for option in Args::command().get_arguments() {
        flags.extend(option.get_long().map(|name| format!("--{name}").into()));
        flags.extend(option.get_short().map(|letter| format!("-{letter}").into()));
    }
    flags
}

/// "--max-delay" for the parser's "max_delay".
fn flag_of(id: &str) -> String {
    format!("--{}", id.replace('_', "-"))
}

/// The values that begin with a dash, each with the ID of its option.
fn dashed_values(matches: &ArgMatches) -> impl Iterator<Item = (&str, &OsStr)> {
    let ids = matches.ids().map(clap::Id::as_str);
    let options = ids.filter(|id| !["command", "then", "Args"].contains(id));
    let values = options.flat_map(|id| {
        let values = matches.get_raw(id).into_iter().flatten();
        values.map(move |value| (id, value))
    });
    values.filter(|(_, value)| value.as_encoded_bytes().starts_with(b"-"))
}

/// In `--expect $UNSET -- ./deploy`, the one `--` would be both the pattern and the separator.
/// `options` is all that stands before the `--` that COMMAND follows.
pub(super) fn refuse_separator_as_value(options: &[OsString], matches: &ArgMatches) -> Result<()> {
    let Some((id, _)) = dashed_values(matches).find(|(_, value)| *value == "--") else {
        return Ok(());
    };
    // The value may be another `--`, in which case the options are complete without this one.
    let parser = super::group::parser_for_whole(options);
    let Err(error) = parser.try_get_matches_from(options) else {
        return Ok(());
    };
    match flag(&error, ContextKind::InvalidArg).unwrap_or_else(|| flag_of(id)) {
        flag if flag == "--log" => {
            bail!("--log takes a PATH and a REGEX before -- (is a variable unset?)")
        }
        flag => bail!(
            "{flag} has no value before -- (is a variable unset?); to mean the text '--', write {flag}=--"
        ),
    }
}

/// A warning for each option that has taken the next option as its value, as a pattern may.
pub(super) fn swallowed_options(argv: &[OsString], matches: &ArgMatches) -> Vec<String> {
    // One that is written as `--expect=-v` is no word of its own, and is surely meant.
    let typed_flags = LazyCell::new(|| {
        let mut flags = our_flags();
        flags.retain(|flag| argv.contains(flag));
        flags
    });
    let swallowed =
        dashed_values(matches).filter(|(_, value)| typed_flags.iter().any(|flag| flag == value));
    let warning = |(id, value): (&str, &OsStr)| {
        format!(
            "{} has taken {} as its value (is a variable unset?)",
            flag_of(id),
            value.display()
        )
    };
    swallowed.map(warning).collect()
}

/// A hint for a COMMAND that has failed, if it ends in what reads as options of ours.
pub fn misplaced_options(command: &[OsString]) -> Option<String> {
    // More words than this are not all ours, and each try takes a parse.
    const LAST_WORDS: usize = 16;
    let first = command.len().saturating_sub(LAST_WORDS).max(1);
    (first..command.len()).find_map(|start| {
        let flag = command[start].to_str()?.split('=').next()?;
        let flag = TELLTALE_OPTIONS.iter().find(|option| **option == flag)?;
        // The word before them stands in for the program's name.
        let args = Args::try_parse_from(&command[start - 1..]).ok()?;
        let program = words::program(&command[0]);
        args.command.is_empty().then(|| {
            format!("{flag} went to {program}; smartdelay's own options go before COMMAND")
        })
    })
}
