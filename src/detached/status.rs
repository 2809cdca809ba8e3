//! `--status`.

use anyhow::Result;

use super::folder::{Folder, LOG, SOCKET};
use super::protocol::{HolderState, HolderStatus};
use super::remote::Found;
use crate::model::{FAILED, words};
use crate::output;
use crate::process::Loss;
use crate::report::Console;
use crate::sys::Events;

const HEAD: [&str; 6] = ["NAME", "STATE", "PROCESS", "READY IN", "UP FOR", "LOG"];
const RUNNING: &str = "running";

type Row = [String; HEAD.len()];

/// Prints a table of the services with these `names`, or else of all that have not been stopped.
/// Gives the exit status.
pub fn show_status(names: &[String], console: &mut Console) -> Result<u32> {
    let folder = Folder::locate()?;
    let events = &mut Events::new()?;
    let mut rows = Vec::new();
    let mut warnings = Vec::new();
    for name in folder.these_or_all(names, SOCKET)? {
        let has_log = folder.file(&name, LOG).exists();
        let log = has_log.then(|| folder.log_as_shown(&name));
        let (state, status) = match Found::ask(&folder, &name, events)? {
            Found::Live(remote) => (name_of(remote.status.state), Some(remote.status)),
            Found::Nothing if has_log => (name_of(HolderState::Stopped), None),
            Found::Nothing => ("unknown", None),
            Found::Stale => ("lost", None),
            Found::Silent => ("silent", None),
        };
        let status = status.as_ref();
        warnings.extend(status.into_iter().flat_map(warnings_of));
        let cells = [
            Some(name),
            Some(state.into()),
            status
                .and_then(|status| status.pid)
                .map(|pid| pid.to_string()),
            status
                .and_then(HolderStatus::ready_after)
                .map(words::duration),
            status
                .and_then(HolderStatus::ready_for)
                .map(words::duration),
            log,
        ];
        let started_at = status.map(|status| status.started_at_us);
        rows.push((started_at, cells.map(|cell| cell.unwrap_or("-".into()))));
    }
    if rows.is_empty() {
        console.log(&folder.none_is_running());
        return Ok(FAILED);
    }
    rows.sort();
    let rows: Vec<Row> = rows.into_iter().map(|(_, row)| row).collect();
    Loss::of(
        output::stdout()
            .deliver(table(&rows).as_bytes(), None)
            .err(),
    )?;
    warnings.iter().for_each(|warning| console.warn(warning));
    let are_running = rows.iter().all(|[_, state, ..]| state == RUNNING);
    Ok(if are_running { 0 } else { FAILED })
}

fn name_of(state: HolderState) -> &'static str {
    match state {
        HolderState::Starting => "starting",
        HolderState::Running => RUNNING,
        HolderState::Crashed => "crashed",
        HolderState::Stopping => "stopping",
        HolderState::Stopped => "stopped",
    }
}

fn warnings_of(status: &HolderStatus) -> impl Iterator<Item = String> {
    let warnings = status.warnings.iter();
    let named = warnings.map(|warning| format!("{}: {warning}", status.name));
    status.crash.iter().map(ToString::to_string).chain(named)
}

fn table(rows: &[Row]) -> String {
    let head = HEAD.map(String::from);
    let rows = || std::iter::once(&head).chain(rows);
    let width = |column: usize| rows().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &Row| {
        let cells = row.iter().enumerate();
        let padded: String = cells
            .map(|(column, cell)| format!("{cell:0$}  ", width(column)))
            .collect();
        format!("{}\n", padded.trim_end())
    };
    rows().map(line).collect()
}
