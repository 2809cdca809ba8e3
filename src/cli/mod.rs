//! From argv to the arguments as typed, or to a text that was asked for.

mod args;
mod group;
mod plain;

pub mod help;

use std::ffi::OsString;
use std::mem::ManuallyDrop;

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

pub use args::*;
pub use group::Group;

pub use crate::values::{self, duration};

use crate::model::words::escape;

pub enum Request {
    Print(String),
    Run(Box<Args>, Given),
}

/// What the command line says beyond its values.
#[derive(Default)]
pub struct Given {
    /// The whole command line. `None` for a [`plain`] one, where no option's presence matters.
    pub matches: Option<ArgMatches>,
    /// One, and one more for each `--next`. Empty for a [`plain`] command line.
    pub groups: Vec<Group>,
    /// COMMAND came after `--`.
    pub separated: bool,
}

impl Given {
    /// Whether the option was there. `id` is the name of its field, as in "max_delay".
    pub fn has(&self, id: &str) -> bool {
        let source = self
            .matches
            .as_ref()
            .and_then(|matches| matches.value_source(id));
        source == Some(ValueSource::CommandLine)
    }
}

pub fn parse(argv: &[OsString]) -> Result<Request> {
    if let Some(args) = plain::parse(argv) {
        return Ok(Request::Run(Box::new(args), Given::default()));
    }
    // Freeing the parser would only lengthen every start.
    let mut parser = ManuallyDrop::new(group::parser_for_whole(argv));
    let matches = match parser.try_get_matches_from_mut(argv) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return Ok(Request::Print(error.to_string()));
        }
        Err(error) => return Err(reword(&error)),
    };
    let mut args = Args::from_arg_matches(&matches)?;
    if !args.then.is_empty() {
        // Someone who is used to -- may write both.
        let words = std::mem::take(&mut args.then).into_iter();
        args.command = words.skip_while(|word| word == "--").collect();
    }
    if let Some(text) = wanted_text(&args.help) {
        return Ok(Request::Print(text));
    }
    let separated = argv
        .iter()
        .rev()
        .nth(args.command.len())
        .is_some_and(|word| word == "--");
    let given = Given {
        groups: group::split(argv, &matches).map_err(|error| reword(&error))?,
        matches: Some(matches),
        separated,
    };
    Ok(Request::Run(Box::new(args), given))
}

fn wanted_text(wanted: &HelpArgs) -> Option<String> {
    if wanted.help {
        return Some(
            Args::command()
                .after_help(help::appendix())
                .render_long_help()
                .to_string(),
        );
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
    if let Some(conflict) = conflict(error) {
        return anyhow!(conflict);
    }
    let mut text = error.to_string();
    // Several options that were quoted as one word may hold a password.
    if let (ErrorKind::UnknownArgument, Some(word)) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && let Some((option, _)) = word.to_string().split_once(char::is_whitespace)
    {
        text = format!("unexpected argument '{option} ...': an option and its value are two words");
    }
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    // That tip would have a mistyped flag run as the command.
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    let lines =
        lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    anyhow!(escape(
        &lines.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ")
    ))
}

/// "--log does not go with --invert", if that is what the error is about.
fn conflict(error: &clap::Error) -> Option<String> {
    if error.kind() != ErrorKind::ArgumentConflict {
        return None;
    }
    let flag = |role| {
        let usage = error.get(role)?.to_string();
        Some(usage.split([' ', ',']).next()?.to_owned())
    };
    let earlier = flag(ContextKind::InvalidArg)?;
    let Some(later) = flag(ContextKind::PriorArg).filter(|flag| !flag.is_empty()) else {
        return Some(format!(
            "{earlier} goes with no other option, and with no COMMAND"
        ));
    };
    Some(format!("{later} does not go with {earlier}"))
}
