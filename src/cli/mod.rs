//! From argv to the arguments as typed, or to a text that was asked for.

mod args;
pub mod duration;
pub mod help;
pub mod values;

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

pub use args::*;

use crate::report::words::escape;

pub enum Request {
    Print(String),
    Run(Box<Args>, Given),
}

/// What the command line says beyond its values.
pub struct Given {
    matches: ArgMatches,
    /// COMMAND came after `--`.
    pub separated: bool,
}

impl Given {
    /// Whether `flag`, spelled as in "--max-delay", was there.
    pub fn has(&self, flag: &str) -> bool {
        self.matches.value_source(&id(flag)) == Some(ValueSource::CommandLine)
    }

    /// Where each value of `flag` stood.
    pub fn places(&self, flag: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.matches.indices_of(&id(flag)).into_iter().flatten()
    }
}

fn id(flag: &str) -> String {
    flag.trim_start_matches('-').replace('-', "_")
}

pub fn parse(argv: &[OsString]) -> Result<Request> {
    // As with getopt, `-t -5s` and `--expect '--- PASS'` are values. A path or script that looks like a
    // flag is more likely the gap left by an unset variable.
    let command = Args::command().mut_args(|arg| {
        let name = arg.get_value_names().and_then(|names| names.last()).map_or("", |name| name.as_str());
        let hyphens = arg.get_action().takes_values()
            && matches!(name, "DUR" | "REGEX" | "CODES" | "N" | "J" | "F" | "PID" | "LOW-HIGH" | "K|random");
        arg.allow_hyphen_values(hyphens)
    });
    let matches = match command.try_get_matches_from(argv) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return Ok(Request::Print(error.to_string()));
        }
        Err(error) => return Err(reword(&error)),
    };
    let args = Args::from_arg_matches(&matches)?;
    if let Some(text) = wanted_text(&args.help) {
        return Ok(Request::Print(text));
    }
    let separated = argv.iter().rev().nth(args.command.len()).is_some_and(|word| word == "--");
    Ok(Request::Run(Box::new(args), Given { matches, separated }))
}

fn wanted_text(wanted: &HelpArgs) -> Option<String> {
    if wanted.help {
        return Some(Args::command().after_help(help::appendix()).render_long_help().to_string());
    }
    Some(String::from(match wanted.completions {
        _ if wanted.summary => help::SUMMARY,
        _ if wanted.man => include_str!("../../man/smartdelay.1"),
        Some(Shell::Bash) => include_str!("../../completions/smartdelay.bash"),
        Some(Shell::Zsh) => include_str!("../../completions/_smartdelay"),
        Some(Shell::Fish) => include_str!("../../completions/smartdelay.fish"),
        None => return None,
    }))
}

/// clap's complaint as one line of ours.
fn reword(error: &clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    // That tip would have a mistyped flag run as the command.
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    let lines = lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    anyhow!(escape(&lines.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ")))
}
