//! Which groups are waited for together, and what is started before them.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};

use super::{Argv, Check, CommandConfig};
use crate::cli::{self, Given};
use crate::model::{CheckSpec, Signal};
use crate::sys::signals;
use crate::sys::spawn::shell;
use crate::text::Pattern;

/// Checks that must pass together. A group with `--start` begins a new stage.
#[derive(Default)]
pub struct Stage {
    /// What is started once the stages before it have passed.
    pub services: Option<ServiceGroup>,
    pub checks: Vec<Check>,
    pub commands: Vec<CommandConfig>,
}

#[derive(Clone)]
pub struct ServiceGroup {
    /// The group's place on the command line, from 1.
    pub number: usize,
    pub scripts: Vec<OsString>,
    pub reuse: bool,
    pub teardowns: Vec<Argv>,
    pub signal: Signal,
    pub stop_match: Option<Pattern>,
}

impl Stage {
    /// Commands come last.
    pub fn specs(&self) -> Vec<CheckSpec> {
        let checks = self.checks.iter().map(|check| &check.spec);
        let commands = self.commands.iter().map(|command| &command.spec);
        checks.chain(commands).cloned().collect()
    }

    fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.commands.is_empty()
    }
}

/// There are none if no check was named, as `--then` allows.
pub(super) fn resolve(
    given: &Given,
    stop_match: Option<Pattern>,
    checks: Vec<Check>,
    commands: Vec<CommandConfig>,
) -> Result<Vec<Stage>> {
    let mut stages = vec![Stage::default()];
    // The stage of each group, by its number.
    let mut stage_of = vec![0; given.groups.len().max(1) + 1];
    for (number, group) in (1..).zip(&given.groups) {
        let own = checks.iter().filter(|check| check.group == number);
        let has_command = commands.iter().any(|command| command.group == number);
        verify(group, own.map(|check| &check.spec).collect(), has_command)?;
        if !group.services.start.is_empty() {
            stages.push(Stage {
                services: Some(service_group(number, group, stop_match.clone())),
                ..Stage::default()
            });
        }
        stage_of[number] = stages.len() - 1;
    }
    for check in checks {
        stages[stage_of[check.group]].checks.push(check);
    }
    for command in commands {
        stages[stage_of[command.group]].commands.push(command);
    }
    stages.retain(|stage| !stage.is_empty());
    Ok(stages)
}

fn verify(group: &cli::Group, checks: Vec<&CheckSpec>, has_command: bool) -> Result<()> {
    let services = &group.services;
    if !services.start.is_empty() {
        ensure!(
            !services.reuse || checks.iter().any(|check| check.shows_a_server()),
            "--reuse needs a server among its group's checks, such as --for URL"
        );
        return Ok(());
    }
    let needs_start = [
        ("--says", checks.iter().any(|check| check.kind == "says")),
        ("--reuse", services.reuse),
        ("--teardown", !services.teardown.is_empty()),
    ];
    if let Some((flag, _)) = needs_start.into_iter().find(|(_, is_given)| *is_given) {
        bail!("{flag} needs --start in its group");
    }
    ensure!(
        services.signal.is_none() || has_command,
        "--signal needs --start in its group, or a command among its checks"
    );
    Ok(())
}

fn service_group(number: usize, group: &cli::Group, stop_match: Option<Pattern>) -> ServiceGroup {
    let services = &group.services;
    ServiceGroup {
        number,
        scripts: services.start.clone(),
        reuse: services.reuse,
        teardowns: services
            .teardown
            .iter()
            .map(|script| shell(script))
            .collect(),
        signal: services.signal.unwrap_or(signals::TERM),
        stop_match,
    }
}
