//! Whether `--triage` is in force.

use anyhow::{Result, ensure};

use super::env;
use crate::cli::CommandLine;
use crate::model::Mode;
use crate::values;

pub(super) fn resolve(line: &CommandLine, mode: Mode) -> Result<bool> {
    let inverts_a_command = line.groups.iter().any(|group| {
        let has_command = mode == Mode::Retry || !group.checks.scripts.is_empty();
        has_command && group.checks.shared.invert
    });
    if line.run.rules.triage {
        ensure!(
            !inverts_a_command,
            "--triage does not go with --invert, under which a command that fails has passed"
        );
        return Ok(true);
    }
    // The variable is set for a whole job. To its waits a 404 means "not yet", so it leaves them alone.
    if mode != Mode::Retry || inverts_a_command {
        return Ok(false);
    }
    Ok(env::read("TRIAGE", values::switch)?.unwrap_or(false))
}
