//! From argv to plain data. The parser, and what it makes, go no further than this folder.

mod args;
mod group;
mod mistakes;
mod plain;
mod services;

pub mod help;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

pub use args::*;
pub use group::GroupArgs;
pub use mistakes::{SHELLFLAGS_ADVICE, are_shell_options, misplaced_options};
pub use services::{DetachArgs, ServiceCommand};

use crate::check::Kind;
use help::Topic;
use mistakes::reword;

/// What a command line asks for.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// The help, the version, the man page or a completion script.
    Print(String),
    /// A table of this journal.
    Summarize(PathBuf),
    /// `--stop` and its kin, with `-q` or without.
    Services {
        command: ServiceCommand,
        is_quiet: bool,
    },
    Run(Box<CommandLine>),
}

/// The command line of a run. Each value is valid by itself; whether they fit together is for `config`.
#[derive(Debug, PartialEq)]
pub struct CommandLine {
    pub run: RunArgs,
    /// One, and one more for each `--next` or `--fail-if`.
    pub groups: Vec<GroupArgs>,
    pub command: Vec<OsString>,
    pub separator: Option<Separator>,
    /// About words that were probably not meant as they were read.
    pub warnings: Vec<String>,
}

/// What stands before COMMAND to show where our options end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Dashes,
    Then,
}

impl CommandLine {
    /// The kind of each check that is no command, in all groups.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        let groups = self.groups.iter();
        groups.flat_map(|group| &group.checks.kinds).copied()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.kinds().any(|other| other == kind)
    }

    pub fn has_services(&self) -> bool {
        self.groups.iter().any(GroupArgs::has_services)
    }

    pub fn has_then(&self) -> bool {
        self.separator == Some(Separator::Then)
    }
}

pub fn parse(argv: &[OsString]) -> Result<Request> {
    match plain::parse(argv) {
        Some(line) => Ok(Request::Run(Box::new(line))),
        None => parse_any(argv),
    }
}

fn parse_any(argv: &[OsString]) -> Result<Request> {
    // Freeing the parser would only lengthen every start.
    let mut parser = ManuallyDrop::new(group::parser_for_whole(argv));
    let matches = match parser.try_get_matches_from_mut(argv) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return Ok(Request::Print(error.to_string()));
        }
        Err(error) => return Err(reword(&error, argv)),
    };
    let args = Args::from_arg_matches(&matches)?;
    if let Some(topic) = wanted_topic(argv, &args)? {
        return Ok(Request::Print(topic.text.into()));
    }
    if let Some(text) = wanted_text(&args.help) {
        return Ok(Request::Print(text));
    }
    if let Some(journal) = args.run.report.summarize {
        return Ok(Request::Summarize(journal));
    }
    if let Some(command) = args.across.command(&parser, &matches)? {
        let is_quiet = args.run.report.quiet;
        return Ok(Request::Services { command, is_quiet });
    }
    args.run.services.verify(&parser, &matches)?;
    let (command, separator) = if args.then.is_empty() {
        let options = before_dashes(argv, &args.command);
        if let Some(options) = options.filter(|_| !args.command.is_empty()) {
            mistakes::refuse_separator_as_value(options, &matches)?;
        }
        (args.command, options.and(Some(Separator::Dashes)))
    } else {
        // Someone who is used to -- may write both.
        let words = args.then.into_iter().skip_while(|word| word == "--");
        (words.collect(), Some(Separator::Then))
    };
    Ok(Request::Run(Box::new(CommandLine {
        run: args.run,
        groups: group::read_groups(argv, &matches, args.group)
            .map_err(|error| reword(&error, argv))?,
        command,
        separator,
        warnings: mistakes::swallowed_options(argv, &matches),
    })))
}

/// What stands before the `--` that `command` follows, if it follows one.
fn before_dashes<'a>(argv: &'a [OsString], command: &[OsString]) -> Option<&'a [OsString]> {
    let (last, options) = argv[..argv.len() - command.len()].split_last()?;
    (last == "--").then_some(options)
}

/// The topic that follows `--help` or `-h`. Anything else there is a COMMAND, unless it is a lone word
/// after `--help`.
fn wanted_topic(argv: &[OsString], args: &Args) -> Result<Option<&'static Topic>> {
    if let Some(Some(name)) = &args.help.help {
        return Topic::named(name).map(Some);
    }
    let Some((first, rest)) = args.command.split_first() else {
        return Ok(None);
    };
    let option = &argv[argv.len() - args.command.len() - 1];
    let follows_help = args.help.help.is_some() && option == "--help";
    let follows_summary = args.help.summary && option == "-h";
    if !follows_help && !follows_summary {
        return Ok(None);
    }
    match Topic::named(&first.to_string_lossy()) {
        Err(error) if follows_help && rest.is_empty() => Err(error),
        topic => Ok(topic.ok()),
    }
}

fn wanted_text(wanted: &HelpArgs) -> Option<String> {
    if wanted.help.is_some() {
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
        Some(Shell::Powershell) => include_str!("../../completions/smartdelay.ps1"),
        None => return None,
    }))
}
