//! `--logs`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::FOLDER_VARIABLE;
use super::folder::{Folder, LOG};
use super::protocol::HolderState;
use super::remote::{Found, Remote};
use crate::model::{FAILED, words};
use crate::output::{self, whole_lines};
use crate::process::Loss;
use crate::report::{Console, Tone, wants_colour};
use crate::sys::Events;
use crate::sys::files::{self, FileId, Stamp};
use crate::sys::streams::{CHUNK, STDOUT};
use crate::sys::watcher::{EntryRole, Filter, Subject, Watcher};

/// The terminal's codes for cyan, yellow, green, magenta and blue. Red would look like an error.
const COLOURS: [u8; 5] = [36, 33, 32, 35, 34];
/// Where there are no file events.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// One start of one service.
struct Log {
    file: File,
    id: FileId,
    /// The start of a line that has not ended yet.
    open_line: Vec<u8>,
    holder: Option<Box<Remote>>,
    colour: u8,
}

struct Follower {
    folder: Folder,
    logs: BTreeMap<String, Log>,
    /// Those of earlier starts, whose last lines are still to be printed.
    replaced: Vec<(String, Log)>,
    events: Events,
    has_colour: bool,
}

/// Prints the logs with these `names`, or else all, and follows them until their services have
/// ended. Gives the exit status. A signal ends the process as it does any other.
pub fn follow_logs(names: &[String], console: &mut Console) -> Result<u32> {
    let mut follower = Follower {
        folder: Folder::locate()?,
        logs: BTreeMap::new(),
        replaced: Vec::new(),
        events: Events::new()?,
        has_colour: wants_colour(STDOUT),
    };
    let watcher = Watcher::default();
    watcher.open();
    let any_entry: Filter = Arc::new(|_, _| Some(EntryRole::Detail));
    let has_events = watcher.add(0, &follower.folder.path, Subject::Contents(&any_entry));

    follower.open_new_logs(names)?;
    let unknown = names.iter().find(|name| !follower.logs.contains_key(*name));
    if unknown.is_some() || follower.logs.is_empty() {
        let none = || {
            format!(
                "there are no logs in {}; for those of a --supervise, name its folder in {FOLDER_VARIABLE}",
                words::path(&follower.folder.path)
            )
        };
        let text = unknown.map_or_else(none, |name| follower.folder.no_such_service(name));
        console.say(Tone::Bad, &text);
        return Ok(FAILED);
    }
    loop {
        // First, since a holder writes all of its log before it says that it has ended.
        let have_ended = follower.have_all_ended();
        if let Some(loss) = follower.print_new_lines(have_ended)? {
            return Ok(loss.status());
        }
        if have_ended {
            return Ok(0);
        }
        // A log may have grown while we were waiting for its holder's answer.
        if !watcher.has_changes() {
            let next_look = (!has_events).then(|| Instant::now() + LOOK_EVERY);
            follower.events.wait(next_look);
        }
        watcher.take();
        follower.open_new_logs(names)?;
    }
}

impl Follower {
    /// A service that is started again has a new log.
    fn open_new_logs(&mut self, names: &[String]) -> Result<()> {
        for name in self.folder.these_or_all(names, LOG)? {
            let path = self.folder.file(&name, LOG);
            let Some(stamp) = Stamp::at(&path) else {
                continue;
            };
            if self.logs.get(&name).is_some_and(|log| log.id == stamp.id) {
                continue;
            }
            let is_plain = fs::symlink_metadata(&path).is_ok_and(|entry| entry.is_file());
            ensure!(is_plain, "{} is no plain file", words::path(&path));
            let file = files::cautiously().read(true).open(&path);
            let file = file.with_context(|| format!("cannot read {}", words::path(&path)))?;
            // A holder makes its log and its socket under the lock.
            drop(self.folder.lock());
            let holder = match Found::ask(&self.folder, &name, &mut self.events)? {
                Found::Live(remote) => Some(remote),
                Found::Nothing | Found::Stale | Found::Silent => None,
            };
            let next_colour = COLOURS[self.logs.len() % COLOURS.len()];
            let log = Log {
                file,
                id: stamp.id,
                open_line: Vec::new(),
                holder,
                colour: self.logs.get(&name).map_or(next_colour, |old| old.colour),
            };
            if let Some(old) = self.logs.insert(name.clone(), log) {
                self.replaced.push((name, old));
            }
        }
        Ok(())
    }

    fn have_all_ended(&mut self) -> bool {
        let mut have_ended = true;
        for holder in self.logs.values_mut().flat_map(|log| &mut log.holder) {
            holder.tend();
            have_ended &= holder.is_gone() || holder.status.state == HolderState::Crashed;
        }
        have_ended
    }

    /// `is_last`: a line that has no end is printed too.
    fn print_new_lines(&mut self, is_last: bool) -> Result<Option<Loss>> {
        let width = self.logs.keys().map(String::len).max().unwrap_or(0);
        let mut replaced = std::mem::take(&mut self.replaced);
        let ended = replaced.iter_mut().map(|(name, log)| (&*name, log, true));
        let current = self.logs.iter_mut().map(|(name, log)| (name, log, is_last));
        for (name, log, is_last) in ended.chain(current) {
            let label = match self.has_colour {
                true => format!("\x1b[{}m{name:width$} |\x1b[0m ", log.colour),
                false => format!("{name:width$} | "),
            };
            // No more than is there now, so that a flood in one log does not hold the others up.
            let mut unread = log
                .unread()
                .with_context(|| format!("cannot read the log of {name}"))?;
            loop {
                let lines = log.next_lines(&mut unread, is_last)?;
                let printed = output::stdout().deliver(&labelled(&label, &lines), None);
                if let Some(loss) = Loss::of(printed.err())? {
                    return Ok(Some(loss));
                }
                if unread == 0 {
                    break;
                }
            }
        }
        Ok(None)
    }
}

impl Log {
    /// Starts over if someone has emptied it.
    fn unread(&mut self) -> io::Result<u64> {
        let length = self.file.metadata()?.len();
        if self.file.stream_position()? > length {
            self.file.rewind()?;
        }
        Ok(length - self.file.stream_position()?)
    }

    /// Reads some of the `unread` bytes. A line that grows beyond [`CHUNK`] is given in parts.
    fn next_lines(&mut self, unread: &mut u64, is_last: bool) -> io::Result<Vec<u8>> {
        let wanted = (*unread).min(CHUNK as u64);
        (&self.file).take(wanted).read_to_end(&mut self.open_line)?;
        *unread -= wanted;
        let length = match whole_lines(&self.open_line) {
            _ if is_last && *unread == 0 => self.open_line.len(),
            0 if self.open_line.len() > CHUNK => self.open_line.len(),
            length => length,
        };
        Ok(self.open_line.drain(..length).collect())
    }
}

fn labelled(label: &str, lines: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        text.extend(label.as_bytes());
        text.extend(line.strip_suffix(b"\n").unwrap_or(line));
        text.push(b'\n');
    }
    text
}
