//! From argv to the arguments as typed, or to a text that was asked for.

mod args;
mod group;
mod mistakes;
mod plain;

pub mod help;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

pub use args::*;
pub use group::Group;
pub use mistakes::misplaced_options;

use mistakes::reword;

pub enum Request {
    Print(String),
    Run(Box<Args>, Given),
}

/// What the command line says beyond its values.
#[derive(Default)]
pub struct Given {
    /// The whole command line. `None` for a [`plain`] one, where no option's presence matters.
    pub matches: Option<Rc<ArgMatches>>,
    /// One, and one more for each `--next`. Empty for a [`plain`] command line.
    pub groups: Vec<Group>,
    /// COMMAND came after `--`.
    pub separated: bool,
    /// About words that were probably not meant as they were read.
    pub warnings: Vec<String>,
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
        let given = Given {
            separated: before_separator(argv, &args).is_some(),
            ..Given::default()
        };
        return Ok(Request::Run(Box::new(args), given));
    }
    // Freeing the parser would only lengthen every start.
    let mut parser = ManuallyDrop::new(group::parser_for_whole(argv));
    let matches = match parser.try_get_matches_from_mut(argv) {
        Ok(matches) => Rc::new(matches),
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
    let options = before_separator(argv, &args);
    let precedes_command = !args.command.is_empty() && !matches.contains_id("then");
    if let Some(options) = options.filter(|_| precedes_command) {
        mistakes::refuse_separator_as_value(options, &matches)?;
    }
    let given = Given {
        groups: group::split(argv, &matches).map_err(|error| reword(&error))?,
        warnings: mistakes::swallowed_options(argv, &matches),
        matches: Some(matches),
        separated: options.is_some(),
    };
    Ok(Request::Run(Box::new(args), given))
}

/// What stands before the `--` that COMMAND follows, if it follows one.
fn before_separator<'a>(argv: &'a [OsString], args: &Args) -> Option<&'a [OsString]> {
    let (last, options) = argv[..argv.len() - args.command.len()].split_last()?;
    (last == "--").then_some(options)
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
