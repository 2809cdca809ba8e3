//! Turns the table of kinds into options for the parser, and what was typed into probes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::{KINDS, Probe};
use crate::model::words;
use crate::text::Pattern;

pub(super) type Probes = Vec<Box<dyn Probe>>;

/// A kind of check, implemented by the struct of its options.
pub(super) trait Kind: Args {
    /// The ID of the option that asks for a check of this kind.
    const OPTION: &'static str;

    /// The IDs of the options that change such a check. One of them is refused unless a check
    /// that heeds it was asked for.
    const MODIFIERS: &'static [&'static str] = &[];

    /// A probe for each time that [`Self::OPTION`] was given, in that order.
    fn probes(self, settings: &Settings) -> Result<Probes>;
}

/// What the options that belong to no single kind ask of checks.
pub struct Settings {
    pub non_empty: bool,
    pub fresh: bool,
    pub stable: bool,
    pub stop_match: Option<Pattern>,
    /// `-T`, if it was given as a flag and is not 0.
    pub attempt_timeout: Option<Duration>,
    /// Reading a file that an option names must not outlast this.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub deadline: Option<Instant>,
}

/// A [`Kind`] in a form that a table can hold.
pub(super) struct Entry {
    option: &'static str,
    modifiers: &'static [&'static str],
    declare: fn(Command) -> Command,
    probes: fn(&ArgMatches, &Settings) -> Result<Probes>,
}

pub(super) const fn entry<K: Kind>() -> Entry {
    Entry {
        option: K::OPTION,
        modifiers: K::MODIFIERS,
        declare: K::augment_args,
        probes: |matches, settings| K::from_arg_matches(matches)?.probes(settings),
    }
}

/// Makes a probe of each value.
pub(super) fn each<T, P: Probe + 'static>(
    values: impl IntoIterator<Item = T>,
    new: impl Fn(T) -> Result<P>,
) -> Result<Probes> {
    let boxed = |value| Ok(Box::new(new(value)?) as Box<dyn Probe>);
    values.into_iter().map(boxed).collect()
}

/// Flattened into the command line, this declares the options of every kind. [`build`] reads them.
#[derive(Default)]
pub struct Options;

impl Args for Options {
    fn augment_args(command: Command) -> Command {
        KINDS.iter().fold(command, |command, kind| {
            (kind.declare)(command.next_help_heading("Checks"))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

fn is_given(matches: &ArgMatches, id: &str) -> bool {
    matches.value_source(id) == Some(ValueSource::CommandLine)
}

fn kinds_given(matches: &ArgMatches) -> impl Iterator<Item = &'static Entry> {
    KINDS.iter().filter(|kind| is_given(matches, kind.option))
}

/// The flag of some check that was asked for, if any was.
pub fn first_flag(matches: &ArgMatches) -> Option<String> {
    let kind = kinds_given(matches).next()?;
    Some(words::flag(kind.option))
}

/// The probes, in the order of the command line.
pub fn build(matches: &ArgMatches, settings: &Settings) -> Result<Probes> {
    refuse_idle_modifiers(matches)?;
    let mut placed = Vec::new();
    for kind in kinds_given(matches) {
        let probes = (kind.probes)(matches, settings)?;
        let places: Vec<usize> = matches
            .indices_of(kind.option)
            .into_iter()
            .flatten()
            .collect();
        let values_each = places.len() / probes.len();
        placed.extend(places.into_iter().step_by(values_each).zip(probes));
    }
    placed.sort_by_key(|(place, _)| *place);
    Ok(placed.into_iter().map(|(_, probe)| probe).collect())
}

/// Ignoring an option that applies to none of the checks would hide a mistake in a script.
fn refuse_idle_modifiers(matches: &ArgMatches) -> Result<()> {
    let modifiers = KINDS.iter().flat_map(|kind| kind.modifiers);
    for modifier in modifiers.filter(|id| is_given(matches, id)) {
        let heeds = |kind: &&Entry| kind.modifiers.contains(modifier);
        if !kinds_given(matches).any(|kind| heeds(&kind)) {
            let needed = KINDS.iter().filter(heeds);
            let flags: Vec<String> = needed.map(|kind| words::flag(kind.option)).collect();
            bail!("{} needs {}", words::flag(modifier), flags.join(" or "));
        }
    }
    Ok(())
}
