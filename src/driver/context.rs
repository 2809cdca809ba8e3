//! What every step of a run may use: its settings, its console, and the means to run a command.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::model::{Export, Variables};
use crate::process::{CANNOT_START, attempt_variable};
use crate::report::{Console, Verbosity};
use crate::sys::streams::{self, STDERR};
use crate::sys::{Ending, Launch, ProcessTree, TreeEvent};

const FILE_VARIABLE: &str = "SMARTDELAY_FILE";
/// Linux starts no program that has a longer variable, with its name, or 2 MiB of them in all.
const LONGEST_VARIABLE: usize = 128 * 1024 - "=\0".len();
const MOST_CAPTURED: usize = 1_000_000;

pub(super) struct RunContext<'a> {
    pub config: &'a Config,
    pub console: &'a mut Console,
    pub tree: ProcessTree,
    /// What every command and service finds in its environment from now on.
    pub variables: Variables,
}

impl<'a> RunContext<'a> {
    pub(super) fn new(config: &'a Config, console: &'a mut Console) -> Self {
        // The wait may end before the glob has answered, and an outer run's file must not show then.
        let no_file = config
            .names_file
            .then(|| (FILE_VARIABLE.into(), Vec::new()));
        Self {
            config,
            console,
            tree: ProcessTree::new(config.kill_after),
            variables: Variables::from_iter(no_file),
        }
    }

    /// Call this after every sleep.
    pub(super) fn tend(&mut self) {
        self.console.tend();
        for event in self.tree.tend() {
            self.tell(&event);
        }
    }

    pub(super) fn tell(&mut self, event: &TreeEvent) {
        match event {
            TreeEvent::SignalSent(text) if self.console.verbosity >= Verbosity::Verbose => {
                self.console.log(text);
            }
            TreeEvent::SignalSent(_) => {}
            TreeEvent::Warning(text) => self.console.warn(text),
        }
    }

    /// Makes the file that a glob matched, and what a pattern's named groups captured, known to all
    /// that is started from now on.
    pub(super) fn export(&mut self, export: &Export) -> Result<()> {
        match export {
            Export::Nothing => {}
            Export::Captures(captures) => self.export_captures(captures)?,
            Export::File(file) => {
                self.variables.retain(|(name, _)| name != FILE_VARIABLE);
                self.variables.push((
                    FILE_VARIABLE.into(),
                    file.as_os_str().as_encoded_bytes().into(),
                ));
            }
        }
        Ok(())
    }

    fn export_captures(&mut self, captures: &Variables) -> Result<()> {
        for (group, text) in captures {
            let name = format!("SMARTDELAY_MATCH_{group}");
            self.variables.retain(|(other, _)| *other != name);
            let others: usize = self.variables.iter().map(|(_, text)| text.len()).sum();
            let longest = LONGEST_VARIABLE.saturating_sub(name.len());
            ensure!(
                text.len() <= longest && others + text.len() <= MOST_CAPTURED,
                "(?<{group}>) captured {} bytes, too many for {name}: the limit is {longest} for this one, and {MOST_CAPTURED} for all",
                text.len()
            );
            self.variables.push((name, text.clone()));
        }
        Ok(())
    }

    pub(super) fn variables_of(&self, attempt: u64) -> Variables {
        let mut variables = self.variables.clone();
        variables.push(attempt_variable(attempt));
        variables
    }

    pub(super) fn spawn(&mut self, launch: Launch) -> Result<()> {
        self.console.make_way();
        self.tree.spawn(launch).context(CANNOT_START)
    }

    /// A hook or a teardown: it has no stdin, its stdout goes to stderr, and it is told the last `status`.
    pub(super) fn spawn_side_script(
        &mut self,
        argv: &[OsString],
        attempt: u64,
        status: u32,
    ) -> Result<()> {
        let mut variables = self.variables_of(attempt);
        variables.push(("SMARTDELAY_STATUS".into(), status.to_string().into()));
        self.spawn(Launch {
            streams: [Some(streams::null()?), STDERR.duplicate().ok(), None],
            ..Launch::new(argv, variables)
        })
    }

    pub(super) fn take_ending(&mut self) -> Option<Result<Ending>> {
        Some(self.tree.take_ending()?.context(CANNOT_START))
    }
}
