//! From the action's inputs to what the step is to do.

use std::env;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::split::{is_space, split_words};
use crate::values;

/// action.yml passes `wait-timeout` as `SMARTDELAY_INPUT_WAIT_TIMEOUT`.
pub(super) const PREFIX: &str = "SMARTDELAY_INPUT_";

pub(super) enum ActionStep {
    Work(Box<Work>),
    /// No names means all.
    Stop(Vec<String>),
}

/// A wait, a script, or the one after the other.
pub(super) struct Work {
    pub wait: Option<WaitInputs>,
    pub script: Option<Script>,
    pub name: Option<String>,
    pub wants_summary: bool,
}

pub(super) struct WaitInputs {
    pub targets: Vec<String>,
    pub start: Option<String>,
    pub timeout: Option<String>,
    pub options: Vec<String>,
}

pub(super) struct Script {
    pub text: String,
    pub attempts: Option<String>,
    pub timeout: Option<String>,
    pub attempt_timeout: Option<String>,
    /// `None` leaves it to the job's `SMARTDELAY_TRIAGE`.
    pub triage: Option<bool>,
    pub options: Vec<String>,
}

impl ActionStep {
    pub(super) fn read() -> Result<Self> {
        let work = Work {
            wants_summary: switch("summary")?.context("'summary' must be true or false")?,
            wait: WaitInputs::read()?,
            script: Script::read()?,
            name: input("name"),
        };
        let has_work = work.wait.is_some() || work.script.is_some();
        let Some(names) = services_to_stop()? else {
            ensure!(
                has_work,
                "there is nothing to do: give 'run', 'for' or 'stop'"
            );
            return Ok(Self::Work(Box::new(work)));
        };
        ensure!(!has_work, "'stop' needs a step of its own");
        ensure!(
            work.name.is_none(),
            "'stop' does not go with 'name': give it the service's name in place of true"
        );
        Ok(Self::Stop(names))
    }
}

impl WaitInputs {
    fn read() -> Result<Option<Self>> {
        let targets = input("for").unwrap_or_default();
        let targets = targets.lines().map(|line| line.trim_matches(is_space));
        let wait = Self {
            targets: targets
                .filter(|target| !target.is_empty())
                .map(Into::into)
                .collect(),
            start: input("start"),
            timeout: input("wait-timeout"),
            options: word_list("wait-options")?,
        };
        if !wait.targets.is_empty() || wait.start.is_some() || !wait.options.is_empty() {
            return Ok(Some(wait));
        }
        ensure!(
            wait.timeout.is_none(),
            "'wait-timeout' needs something to wait for, and 'for' is empty"
        );
        Ok(None)
    }
}

impl Script {
    fn read() -> Result<Option<Self>> {
        let script = Self {
            text: input("run").unwrap_or_default(),
            attempts: input("attempts"),
            timeout: input("timeout"),
            attempt_timeout: input("attempt-timeout"),
            triage: switch("triage")?,
            options: word_list("options")?,
        };
        if !script.text.is_empty() {
            return Ok(Some(script));
        }
        ensure!(script.triage != Some(true), "'triage' needs 'run'");
        let limits = [script.attempts, script.timeout, script.attempt_timeout];
        ensure!(
            limits.iter().all(Option::is_none) && script.options.is_empty(),
            "'attempts', 'timeout', 'attempt-timeout' and 'options' need 'run'; a wait has 'wait-timeout' and 'wait-options'"
        );
        Ok(None)
    }
}

fn services_to_stop() -> Result<Option<Vec<String>>> {
    let names = word_list("stop")?;
    let valid = |name: &String| {
        values::service_name(name).map_err(|cause| anyhow!("'stop' takes true or names: {cause}"))
    };
    Ok(match &names[..] {
        [] => None,
        [word] if word == "false" => None,
        [word] if word == "true" => Some(Vec::new()),
        names => Some(names.iter().map(valid).collect::<Result<_>>()?),
    })
}

/// `None` if it is blank.
fn input(name: &str) -> Option<String> {
    let variable = format!("{PREFIX}{}", name.to_uppercase().replace('-', "_"));
    let value = env::var_os(variable)?.to_string_lossy().into_owned();
    (!value.chars().all(is_space)).then_some(value)
}

fn switch(name: &str) -> Result<Option<bool>> {
    match input(name).as_deref() {
        None => Ok(None),
        Some("true") => Ok(Some(true)),
        Some("false") => Ok(Some(false)),
        Some(_) => bail!("'{name}' must be true or false"),
    }
}

fn word_list(name: &str) -> Result<Vec<String>> {
    split_words(&input(name).unwrap_or_default())
        .with_context(|| format!("'{name}' has a quote that is never closed"))
}
