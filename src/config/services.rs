//! What a run does with services: nothing, run a command beside them, detach them, or supervise.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::Stage;
use super::limits::unless_zero;
use crate::cli::CommandLine;
use crate::detached::DetachConfig;
use crate::model::OnCrash;
use crate::values;

pub enum ServiceUse {
    None,
    /// `--start`, and a COMMAND.
    ForCommand,
    Detached(DetachConfig),
    /// COMMAND has this `limit`.
    Supervised {
        limit: Option<Duration>,
    },
}

pub(super) fn verify(line: &CommandLine) -> Result<()> {
    let options = &line.run.services;
    if options.supervise {
        ensure!(!line.command.is_empty(), "--supervise needs a COMMAND");
    } else if options.detach {
        ensure!(line.has_services(), "--detach needs --start");
        ensure!(
            line.command.is_empty(),
            "--detach stands in place of a COMMAND: leave one of them out"
        );
    } else if !line.has_services() && options.on_crash.is_some() {
        bail!("--on-crash needs --start or --supervise");
    }
    Ok(())
}

pub(super) fn resolve(line: &CommandLine, stages: &[Stage]) -> Result<ServiceUse> {
    let (options, report) = (&line.run.services, &line.run.report);
    Ok(if options.supervise {
        let limit = unless_zero(line.run.limits.timeout);
        ServiceUse::Supervised { limit }
    } else if options.detach {
        let Some(name) = &report.name else {
            bail!(
                "--detach needs --name NAME, by which --stop, --status and --logs know the service"
            );
        };
        ServiceUse::Detached(DetachConfig {
            name: values::service_name(name)
                .map_err(|cause| anyhow!("invalid --name for --detach: {cause}"))?,
            options: describe_run(stages),
            on_crash: options.on_crash,
        })
    } else if line.has_services() {
        ServiceUse::ForCommand
    } else {
        ServiceUse::None
    })
}

/// A holder counts any crash as a failure, and leaves it to its supervisor what follows from that.
pub(super) fn on_crash(line: &CommandLine) -> OnCrash {
    let options = &line.run.services;
    match options.on_crash {
        _ if options.detach => OnCrash::Fail,
        Some(chosen) => chosen,
        None if options.supervise => OnCrash::Fail,
        None => OnCrash::Warn,
    }
}

/// The same script starts another program in another folder.
fn describe_run(stages: &[Stage]) -> Vec<String> {
    let here = std::env::current_dir().unwrap_or_default();
    let mut parts = vec![format!("folder {}", here.display())];
    parts.extend(stages.iter().flat_map(describe));
    parts
}

/// What a stage starts, stops and waits for. Limits, delays and messages make no other service of it.
fn describe(stage: &Stage) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(group) = &stage.services {
        parts.extend(
            group
                .scripts
                .iter()
                .map(|script| format!("start {}", script.display())),
        );
        let teardowns = group.teardowns.iter().flat_map(|argv| argv.last());
        parts.extend(teardowns.map(|script| format!("teardown {}", script.display())));
        parts.push(format!("signal {}", group.signal));
    }
    for check in &stage.checks {
        let verb = if check.spec.inverted {
            "invert"
        } else {
            "check"
        };
        let group = check.spec.fail_if.map_or("", |_| "fail-if ");
        parts.push(format!("{group}{verb} {}", check.spec));
        let lines = check.probe.describe().awaited_lines;
        parts.extend(lines.map(|lines| format!("lines {lines}")));
    }
    let scripts = stage
        .commands
        .iter()
        .flat_map(|command| command.process.argv.last());
    parts.extend(scripts.map(|script| format!("check {}", script.display())));
    parts
}
