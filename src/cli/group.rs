//! The options of a group, and the dividing of a command line into groups.
//!
//! The parser keeps one value of an option for all that it is given. So it reads the whole line for the
//! options of the run and then, if there are several groups, each group's own words.

use std::ffi::OsString;

use clap::builder::Resettable;
use clap::{Arg, ArgMatches, Args as _, Command, CommandFactory, FromArgMatches};

use super::Args;
use crate::check::{CheckOptions, Kind};
use crate::model::Signal;
use crate::values;

/// The options that begin a group. Each is a field of [`GroupArgs`], which tells how a group began.
const GROUP_OPENERS: [&str; 2] = ["--next", "--fail-if"];

/// The options that apply to one group.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct GroupArgs {
    #[command(flatten)]
    pub checks: CheckOptions,
    /// Begin a new group of checks, with its own options for services, --invert, --non-empty, --fresh,
    /// --closed, --newer, --match-count, --query, and HTTP, TCP and TLS options
    #[arg(long, help_heading = "When checks pass")]
    next: bool,
    /// Begin a group whose checks, if they all pass, end the wait with status 1. With no check, its
    /// --http-status, --http-body and --http-json judge the replies to the group before. Repeatable
    #[arg(long, help_heading = "When checks pass", conflicts_with = "worker")]
    pub fail_if: bool,
    #[command(flatten, next_help_heading = "Services")]
    pub services: ServiceArgs,
}

impl GroupArgs {
    /// Whether it is a `--fail-if` with no check of its own.
    pub fn judges_replies(&self) -> bool {
        self.fail_if && self.checks.is_empty()
    }

    pub fn has_services(&self) -> bool {
        !self.services.start.is_empty()
    }
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct ServiceArgs {
    /// Start SCRIPT in /bin/sh (on Windows, cmd.exe) once the checks of earlier groups have passed, and
    /// stop it, with all that it started, after COMMAND. Repeatable
    #[arg(long, value_name = "SCRIPT", value_parser = values::shell_script())]
    #[arg(conflicts_with_all = ["any", "worker"])]
    pub start: Vec<OsString>,
    /// If the group's servers answer already, use them and start nothing
    #[arg(long)]
    pub reuse: bool,
    /// Run SCRIPT before the group's services are stopped. Repeatable
    #[arg(long, value_name = "SCRIPT", value_parser = values::shell_script())]
    pub teardown: Vec<OsString>,
    /// Stop the group's services and command with SIG. Not on Windows [default: TERM]
    #[arg(long, value_name = "SIG", value_parser = values::signal)]
    pub signal: Option<Signal>,
}

fn opens_group(word: &OsString) -> bool {
    GROUP_OPENERS.iter().any(|opener| word == opener)
}

/// Options that exclude each other in one group, as `--log` and `--invert` do, may stand in two.
/// This parser lets them, and [`read_groups`] applies the rule.
pub(super) fn parser_for_whole(argv: &[OsString]) -> Command {
    let parser = Args::command();
    if !argv.iter().any(opens_group) {
        return parser;
    }
    let of_checks = CheckOptions::augment_args(Command::new("checks"));
    parser.mut_args(|option| {
        let mut ids = of_checks.get_arguments().map(Arg::get_id);
        if ids.any(|id| id == option.get_id()) {
            option.conflicts_with(Resettable::<clap::Id>::Reset)
        } else {
            option
        }
    })
}

/// The groups of `argv`, which the parser has accepted with these `matches`. `whole` is what it made
/// of the line as a single group.
pub(super) fn read_groups(
    argv: &[OsString],
    matches: &ArgMatches,
    mut whole: GroupArgs,
) -> Result<Vec<GroupArgs>, clap::Error> {
    if !argv.iter().any(opens_group) {
        whole.checks.kinds = kinds_in_order(matches);
        return Ok(vec![whole]);
    }
    let mut parser = Args::command().no_binary_name(true);
    parser.build();
    let parts = split(&argv[1..], &parser);
    let read = |words| {
        let mut matches = parser.try_get_matches_from_mut(words)?;
        let kinds = kinds_in_order(&matches);
        let mut group = GroupArgs::from_arg_matches_mut(&mut matches)?;
        group.checks.kinds = kinds;
        Ok(group)
    };
    parts.into_iter().map(read).collect()
}

/// Cuts valid `words` before each opener. The same word may also be an option's value, or part of COMMAND.
fn split<'a>(words: &'a [OsString], parser: &Command) -> Vec<&'a [OsString]> {
    let mut parts = Vec::new();
    let (mut start, mut place) = (0, 0);
    while let Some(word) = words.get(place) {
        if opens_group(word) {
            parts.push(&words[start..place]);
            start = place;
        }
        match values_after(&word.to_string_lossy(), parser) {
            Some(count) => place += 1 + count,
            None => break,
        }
    }
    parts.push(&words[start..]);
    parts
}

/// How many words after this one are its values. `None` if no option can follow, as after `--`, `--then`
/// or the first word of COMMAND.
fn values_after(word: &str, parser: &Command) -> Option<usize> {
    let find = |is_it: &dyn Fn(&Arg) -> bool| parser.get_arguments().find(|option| is_it(option));
    if let Some(long) = word.strip_prefix("--") {
        if long.contains('=') {
            return Some(0);
        }
        let values = find(&|option| option.get_long() == Some(long))?.get_num_args()?;
        return (values.max_values() < usize::MAX).then_some(values.min_values());
    }
    let letters = word.strip_prefix('-').filter(|rest| !rest.is_empty())?;
    // In `-qn5`, what follows the first letter that takes a value is that value.
    for (index, letter) in letters.char_indices() {
        let option = find(&|option| option.get_short() == Some(letter))?;
        if option.get_action().takes_values() {
            return Some(usize::from(index + 1 == letters.len()));
        }
    }
    Some(0)
}

fn kinds_in_order(matches: &ArgMatches) -> Vec<Kind> {
    let mut placed = Vec::new();
    for kind in Kind::ALL {
        let mut places = matches.indices_of(kind.name()).into_iter().flatten();
        for values in matches
            .get_raw_occurrences(kind.name())
            .into_iter()
            .flatten()
        {
            // Each value has a place, and `--log` takes two.
            placed.push((places.nth(values.len() - 1), kind));
        }
    }
    placed.sort();
    placed.into_iter().map(|(_, kind)| kind).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cli::{Request, parse};

    /// Whole options, many with a value that looks like more than a value.
    const OPTIONS: &str = "-f a|-fa|-qf a|-qfq|-f -|-vv|-n=3|--file=--next|--expect --next|--expect --|\
        --expect --then|--log --next --next|--log a --expect|--tcp-reply --next|--plan|--plan=1|--fresh|--for 1";
    const ENDINGS: [&str; 5] = [
        "",
        "echo --next",
        "- --next",
        "-- --next",
        "--then a --next",
    ];

    fn groups_of(line: &str) -> Vec<GroupArgs> {
        let argv: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
        match parse(&argv).unwrap() {
            Request::Run(line) => line.groups,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn checks_keep_the_order_of_the_command_line() {
        let groups = groups_of("sd --tcp 1 --log a b -f c --log d e --tcp 2");
        let expected = [Kind::Tcp, Kind::Log, Kind::File, Kind::Log, Kind::Tcp];
        assert_eq!(groups[0].checks.kinds, expected);
    }

    fn group_texts() -> impl Strategy<Value = Vec<String>> {
        let option = prop::sample::select(OPTIONS.split('|').collect::<Vec<_>>());
        let group = prop::collection::vec(option, 0..4).prop_map(|options| options.join(" "));
        prop::collection::vec(group, 1..5)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_group_is_read_as_if_it_stood_alone(texts in group_texts(), ending in prop::sample::select(&ENDINGS[..])) {
            let groups = groups_of(&format!("sd {} -q {ending}", texts.join(" --next ")));
            prop_assert_eq!(groups.len(), texts.len());
            for (group, text) in groups.iter().zip(&texts) {
                let alone = groups_of(&format!("sd {text} -q"));
                prop_assert_eq!(&group.checks, &alone[0].checks);
            }
        }
    }
}
