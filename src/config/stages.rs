//! Which groups are waited for together, and what is started before them.

use std::ffi::OsString;
use std::{iter, mem};

use anyhow::{Result, bail, ensure};

use super::{Argv, CommandConfig, ProbeConfig};
use crate::check::Kind;
use crate::cli::{CommandLine, GroupArgs};
use crate::model::{CheckSpec, Signal};
use crate::sys::TERM;
use crate::sys::shell;
use crate::text::Pattern;
use crate::values::first_given;

/// Checks that must pass together. A group with `--start` begins a new stage.
#[derive(Default)]
pub struct Stage {
    /// What is started once the stages before it have passed.
    pub services: Option<ServiceGroup>,
    pub checks: Vec<ProbeConfig>,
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

/// There are none if no check was named, as `--then` allows. `checks` and `commands` are in the
/// order of their groups.
pub(super) fn resolve(
    line: &CommandLine,
    stop_match: Option<Pattern>,
    checks: Vec<ProbeConfig>,
    commands: Vec<CommandConfig>,
) -> Result<Vec<Stage>> {
    let mut checks = checks.into_iter().peekable();
    let mut commands = commands.into_iter().peekable();
    let mut stages = Vec::new();
    let mut stage = Stage::default();
    for (number, group) in (1..).zip(&line.groups) {
        let own_checks: Vec<_> =
            iter::from_fn(|| checks.next_if(|check| check.group == number)).collect();
        let command = commands.next_if(|command| command.group == number);
        verify(group, &own_checks, command.is_some())?;
        if group.has_services() {
            stages.push(mem::take(&mut stage));
            stage.services = Some(service_group(number, group, stop_match.clone()));
        }
        stage.checks.extend(own_checks);
        stage.commands.extend(command);
    }
    stages.push(stage);
    stages.retain(|stage| !stage.is_empty());
    Ok(stages)
}

fn verify(group: &GroupArgs, checks: &[ProbeConfig], has_command: bool) -> Result<()> {
    let services = &group.services;
    if group.has_services() {
        ensure!(
            !services.reuse || checks.iter().any(|check| check.spec.shows_a_server()),
            "--reuse needs a server among its group's checks, such as --for URL"
        );
        return Ok(());
    }
    let needs_start = first_given([
        (group.checks.kinds.contains(&Kind::Says), "--says"),
        (services.reuse, "--reuse"),
        (!services.teardown.is_empty(), "--teardown"),
    ]);
    if let Some(flag) = needs_start {
        bail!("{flag} needs --start in its group");
    }
    ensure!(
        services.signal.is_none() || has_command,
        "--signal needs --start in its group, or a command among its checks"
    );
    Ok(())
}

fn service_group(number: usize, group: &GroupArgs, stop_match: Option<Pattern>) -> ServiceGroup {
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
        signal: services.signal.unwrap_or(TERM),
        stop_match,
    }
}
