//! Turns the table of kinds into options for the parser, and what was typed into probes.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::group::Group;
use super::{KINDS, Probe, tls};
use crate::model::words;
use crate::text::{Awaited, Pattern};
use crate::values::PatternReader;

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
#[derive(Default)]
pub struct Settings {
    pub non_empty: bool,
    pub fresh: bool,
    pub stable: bool,
    pub inverted: bool,
    pub patterns: Rc<PatternReader>,
    pub stop_match: Option<Pattern>,
    /// `-T`, if it was given as a flag and is not 0.
    pub attempt_timeout: Option<Duration>,
    /// Reading a file that an option names must not outlast this.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub deadline: Option<Instant>,
    /// The files that the run waits for, in any group.
    pub awaited: Vec<PathBuf>,
    /// The run has services, which may make any file.
    pub run_has_services: bool,
    /// This group starts services of its own.
    pub group_has_services: bool,
    pub match_count: Option<u64>,
    /// `-vv`
    pub evidence: bool,
}

impl Settings {
    /// The lines that a check with this pattern waits for.
    pub(super) fn awaiting(&self, pattern: Pattern) -> Awaited {
        Awaited::new(pattern, self.match_count.unwrap_or(1), self.evidence)
    }

    /// Whether a certificate's file may appear during the wait, and so need not be there yet.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(super) fn may_appear(&self, path: &Path) -> bool {
        self.run_has_services || self.is_awaited(path)
    }

    /// Whether a check waits for this file.
    pub(super) fn is_awaited(&self, path: &Path) -> bool {
        let absolute = |path: &Path| std::path::absolute(path).ok();
        self.awaited
            .iter()
            .any(|file| absolute(file) == absolute(path))
    }
}

/// A kind of check in a form that a table can hold. One that shares something with other kinds
/// fills this in itself. The others implement [`Kind`].
pub(super) struct Entry {
    pub option: &'static str,
    pub modifiers: &'static [&'static str],
    pub declare: fn(Command) -> Command,
    /// The probes of each time that the option was given.
    pub probes: fn(&Group) -> Result<Vec<Probes>>,
}

pub(super) const fn entry<K: Kind>() -> Entry {
    Entry {
        option: K::OPTION,
        modifiers: K::MODIFIERS,
        declare: K::augment_args,
        probes: |group| {
            let probes = group.options::<K>()?.probes(group.settings)?;
            Ok(probes.into_iter().map(|probe| vec![probe]).collect())
        },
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
        let command = KINDS.iter().fold(command, |command, kind| {
            (kind.declare)(command.next_help_heading("Checks"))
        });
        tls::Options::augment_args(command.next_help_heading("TLS"))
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

pub(super) fn is_given(matches: &ArgMatches, id: &str) -> bool {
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

/// The checks of one group.
pub struct Built {
    /// In the order of the command line.
    pub probes: Probes,
    /// The group is valid, but unlikely to do what was meant.
    pub warning: Option<String>,
}

pub fn build(matches: &ArgMatches, settings: &Settings) -> Result<Built> {
    let group = Group::new(matches, settings);
    #[cfg(feature = "http")]
    group.read_shared_options()?;
    let mut placed = Vec::new();
    for kind in kinds_given(matches) {
        let occurrences = (kind.probes)(&group)?;
        let places: Vec<usize> = matches
            .indices_of(kind.option)
            .into_iter()
            .flatten()
            .collect();
        let values_each = places.len() / occurrences.len();
        placed.extend(places.into_iter().step_by(values_each).zip(occurrences));
    }
    placed.sort_by_key(|(place, _)| *place);
    let probes: Probes = placed.into_iter().flat_map(|(_, probes)| probes).collect();
    refuse_idle_modifiers(&group, &probes)?;
    Ok(Built {
        probes,
        warning: group.warning(),
    })
}

/// Ignoring an option that applies to none of the checks would hide a mistake in a script.
fn refuse_idle_modifiers(group: &Group, probes: &Probes) -> Result<()> {
    // `--for` makes checks of other kinds than its own.
    let is_made = |kind: &Entry| {
        probes
            .iter()
            .any(|probe| probe.describe().kind == kind.option)
    };
    let modifiers = KINDS.iter().flat_map(|kind| kind.modifiers);
    for modifier in modifiers.filter(|id| is_given(group.matches, id)) {
        let heeding = KINDS
            .iter()
            .filter(|kind| kind.modifiers.contains(modifier));
        if !heeding.clone().any(is_made) {
            let flags: Vec<String> = heeding.map(|kind| words::flag(kind.option)).collect();
            bail!("{} needs {}", words::flag(modifier), flags.join(" or "));
        }
    }
    match tls::OPTIONS.iter().find(|id| is_given(group.matches, id)) {
        Some(id) if !group.heeds_tls() => bail!(
            "{} needs --http, or --for with a URL that has TLS, such as rediss://",
            words::flag(id)
        ),
        _ => Ok(()),
    }
}
