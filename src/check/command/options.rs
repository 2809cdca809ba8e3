//! `-c` and `--bash`, and the rules for which failures of a command are retried.

use std::ffi::OsString;

use crate::sys::{shell, strict_bash};
use crate::values::{self, Codes};

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct Scripts {
    /// Pass when SCRIPT succeeds in /bin/sh (on Windows, cmd.exe). It runs last, once the other checks pass
    #[arg(short = 'c', long, value_name = "SCRIPT", value_parser = values::shell_script())]
    pub shell: Vec<OsString>,
    /// As -c, but run by bash -eo pipefail. It serves in a Makefile's .SHELLFLAGS
    #[arg(long, value_name = "SCRIPT", value_parser = values::script())]
    pub bash: Vec<OsString>,
}

impl Scripts {
    pub fn is_empty(&self) -> bool {
        self.shell.is_empty() && self.bash.is_empty()
    }

    /// The command that runs each.
    pub fn commands(&self) -> impl Iterator<Item = Vec<OsString>> {
        let by_shell = self.shell.iter().map(|script| shell(script));
        by_shell.chain(self.bash.iter().map(|script| strict_bash(script)))
    }
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[group(skip)]
pub struct Rules {
    /// Read why an attempt failed: stop at once on a 404 or a typo, and outlast an outage [for 2m]
    #[arg(long)]
    pub triage: bool,
    /// These statuses succeed, instead of 0
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub success_on: Option<Codes>,
    /// Success also needs a matching line on stdout or stderr
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub expect: Option<OsString>,
    /// An attempt with a matching line on stdout or stderr has failed, even with status 0
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub fail_match: Option<OsString>,
    /// Retry only these statuses, a --retry-match or a timeout
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub retry_on: Option<Codes>,
    /// Retry only a failure with a matching line, a --retry-on status or a timeout
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub retry_match: Option<OsString>,
    /// Never retry these statuses. A timeout counts as 124
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub stop_on: Option<Codes>,
    /// Never retry a failure whose stdout or stderr has a matching line. Such a line in a --log or from
    /// a service ends the wait
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub stop_match: Option<OsString>,
    /// Wait at least as long as the first group of its last match in a failed attempt's output says
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub retry_after_match: Option<OsString>,
}

impl Rules {
    pub fn succeeds(&self, status: u32) -> bool {
        self.success_on
            .as_ref()
            .map_or(status == 0, |codes| codes.contains(status))
    }
}
