//! The command line that does a step's work. The wait and the script each get a smartdelay of their
//! own, so that each has its own limits and its own row:
//!
//! ```text
//! smartdelay --start … --for … --then smartdelay --max-attempts … -- bash script.sh
//! ```
//!
//! Both are read here as they will read themselves, so a mistake is found before anything is started.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::inputs::{Script, WaitInputs, Work};
use super::results::Journals;
use super::{scripts, services_folder};
use crate::cli::{self, CommandLine, Request};
use crate::config;
use crate::detached;
use crate::model::words;

const IN_WAIT: &str = "in the inputs for the wait";
const IN_SCRIPT: &str = "in the inputs for the script";

/// Gives `smartdelay` its arguments and variables. `folder` lasts as long as the step.
pub(super) fn fill(
    smartdelay: &mut Command,
    work: &Work,
    folder: &Path,
    journals: &Journals,
) -> Result<()> {
    let mut arguments = Arguments::default();
    if let Some(script) = &work.script {
        arguments = for_script(script, work)?;
        arguments.extend([
            "--journal".as_ref(),
            journals.script.as_os_str(),
            "--".as_ref(),
        ]);
        arguments.extend(scripts::bash_command(&script.text, folder)?);
        arguments.verify().context(IN_SCRIPT)?;
        if script.triage == Some(false) {
            smartdelay.env("SMARTDELAY_TRIAGE", "0");
        }
    }
    if let Some(wait) = &work.wait {
        let of_script = arguments;
        arguments = for_wait(wait, work)?;
        arguments.extend(["--journal".as_ref(), journals.wait.as_os_str()]);
        if work.script.is_some() {
            arguments.extend(["--then".as_ref(), smartdelay.get_program()]);
            arguments.extend(of_script.0);
        } else if wait.start.is_some() {
            arguments.extend(["--detach"]);
            smartdelay.env(detached::FOLDER_VARIABLE, services_folder()?);
        }
        arguments.verify().context(IN_WAIT)?;
    }
    smartdelay.args(arguments.0);
    Ok(())
}

fn for_script(script: &Script, work: &Work) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let name = work.name.as_deref();
    arguments.add("--name", name.or(Some(scripts::default_name(&script.text))));
    if script.triage == Some(true) {
        arguments.extend(["--triage"]);
    } else if work.wait.is_some() {
        // As on the command line, what follows a wait runs once, unless a later option says otherwise.
        arguments.add("--max-attempts", Some("1"));
    }
    arguments.add("--max-attempts", script.attempts.as_deref());
    arguments.add("--timeout", script.timeout.as_deref());
    arguments.add("--attempt-timeout", script.attempt_timeout.as_deref());
    arguments.extend(&script.options);

    let line = only_options(arguments.parse().context(IN_SCRIPT)?, "options")?;
    ensure!(
        !has_check(&line) && !line.has_services() && !line.run.services.supervise,
        "'options' takes no check and no service: put it in 'for', 'start' or 'wait-options'"
    );
    Ok(arguments)
}

fn for_wait(wait: &WaitInputs, work: &Work) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let start = wait.start.as_deref().map(scripts::start_value);
    arguments.add("--name", wait_name(wait, work)?.as_deref());
    arguments.add("--timeout", wait.timeout.as_deref());
    arguments.add("--start", start.transpose()?.as_deref());
    for target in &wait.targets {
        arguments.add("--for", Some(target));
    }
    arguments.extend(&wait.options);

    let line = only_options(arguments.parse().context(IN_WAIT)?, "wait-options")?;
    ensure!(
        has_check(&line),
        "there is nothing to wait for: give 'for', or a check in 'wait-options'"
    );
    Ok(arguments)
}

/// With no name, the table shows the wait's targets.
fn wait_name(wait: &WaitInputs, work: &Work) -> Result<Option<String>> {
    Ok(match (&work.name, &wait.start, &work.script) {
        // With a server, the row's time includes the script's.
        (Some(name), Some(_), Some(_)) => Some(format!("{name} (with server)")),
        (Some(name), None, Some(_)) => Some(format!("{name} (wait)")),
        (None, Some(start), None) => {
            Some(scripts::default_service_name(start, &services_folder()?))
        }
        (name, ..) => name.clone(),
    })
}

/// Refuses what the list of options in `input` must not hold, since the step adds it or depends on it.
fn only_options(request: Request, input: &str) -> Result<Box<CommandLine>> {
    let line = match request {
        Request::Run(line) if line.run.schedule.plan.is_none() => line,
        _ => bail!(
            "'{input}' takes no option such as --plan or --help, with which smartdelay would have recorded no run"
        ),
    };
    ensure!(
        line.separator.is_none(),
        "'{input}' takes no command: put it in 'run'"
    );
    if let Some(word) = line.command.first() {
        let mut groups = line.groups.iter();
        // The word may be a header's token.
        let shown = match groups.any(|group| !group.checks.http.http_header.is_empty()) {
            true => "word".into(),
            false => format!("'{}'", words::program(word)),
        };
        bail!("unexpected {shown} in '{input}': a value with spaces needs quotes");
    }
    ensure!(
        line.run.report.journal.is_none(),
        "'{input}' takes no --journal: set SMARTDELAY_JOURNAL for the job"
    );
    Ok(line)
}

fn has_check(line: &CommandLine) -> bool {
    line.groups.iter().any(|group| !group.checks.is_empty())
}

/// What follows the program's name.
#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    /// As one word, so that a value never passes for a flag.
    fn add(&mut self, flag: &str, value: Option<&str>) {
        self.extend(value.map(|value| format!("{flag}={value}")));
    }

    fn extend<W: Into<OsString>>(&mut self, words: impl IntoIterator<Item = W>) {
        self.0.extend(words.into_iter().map(Into::into));
    }

    fn parse(&self) -> Result<Request> {
        cli::parse(&[&["smartdelay".into()], &self.0[..]].concat())
    }

    fn verify(&self) -> Result<()> {
        if let Request::Run(line) = self.parse()? {
            config::resolve(&line, Instant::now())?;
        }
        Ok(())
    }
}
