//! Divides the command line at each `--next`.
//!
//! The whole line is parsed once, for the options of the run. Each group's part of it is then
//! parsed alone, for the options that apply to that group's checks only.

use std::ffi::OsString;
use std::rc::Rc;

use clap::builder::Resettable;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args as _, Command, CommandFactory, FromArgMatches};

use super::{Args, GroupArgs, ServiceArgs};
use crate::check::{self, command::Script};

const NEXT: &str = "--next";

/// One group, as typed.
pub struct Group {
    pub args: GroupArgs,
    pub services: ServiceArgs,
    pub script: Script,
    /// The kinds of check read their options from this.
    pub matches: Rc<ArgMatches>,
}

impl Group {
    fn new(matches: Rc<ArgMatches>) -> Result<Self, clap::Error> {
        // Reading a value takes it out, so one copy serves all three.
        let values = &mut ArgMatches::clone(&matches);
        Ok(Self {
            args: GroupArgs::from_arg_matches_mut(values)?,
            services: ServiceArgs::from_arg_matches_mut(values)?,
            script: Script::from_arg_matches_mut(values)?,
            matches,
        })
    }
}

fn may_have_groups(argv: &[OsString]) -> bool {
    argv.iter().any(|word| word == NEXT)
}

/// Options that exclude each other in one group, as `--log` and `--invert` do, may stand in two.
/// This parser lets them, and [`split`] applies the rule.
pub(super) fn parser_for_whole(argv: &[OsString]) -> Command {
    let parser = Args::command();
    if !may_have_groups(argv) {
        return parser;
    }
    let of_a_group = GroupArgs::augment_args(check::Options::augment_args(Command::new("group")));
    parser.mut_args(|option| {
        let mut ids = of_a_group.get_arguments().map(clap::Arg::get_id);
        if ids.any(|id| id == option.get_id()) {
            option.conflicts_with(Resettable::<clap::Id>::Reset)
        } else {
            option
        }
    })
}

/// The groups of `argv`, which has been parsed as `whole`.
pub(super) fn split(argv: &[OsString], whole: &Rc<ArgMatches>) -> Result<Vec<Group>, clap::Error> {
    if !may_have_groups(argv) {
        return Ok(vec![Group::new(whole.clone())?]);
    }
    let mut parser = Args::command().no_binary_name(true);
    let mut groups = Vec::new();
    let mut start = 1;
    for end in (1..argv.len()).filter(|&end| argv[end] == NEXT) {
        // The word may be an option's value, or one of COMMAND's. Only the parser can tell.
        match parser.try_get_matches_from_mut(&argv[start..=end]) {
            Ok(matches) if matches.get_flag("next") => {
                groups.push(Group::new(matches.into())?);
                start = end + 1;
            }
            Err(error) if error.kind() == ErrorKind::ArgumentConflict => return Err(error),
            Ok(_) | Err(_) => {}
        }
    }
    groups.push(Group::new(
        parser.try_get_matches_from_mut(&argv[start..])?.into(),
    )?);
    Ok(groups)
}
