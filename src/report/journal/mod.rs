//! The journal: a line of JSON for each run. docs/reference.md gives its format, which every later
//! release must go on reading.

mod summary;
mod table;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::summary::summarize;
use crate::sys::{earliest, files, threads, with_min_grace};

/// How long to wait for other runs. After that the line is added without the lock, which on a
/// local disk is still safe.
const LOCK_TIMEOUT: Duration = Duration::from_millis(150);
/// How long a journal on a hung file system may delay the run.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3);

/// Adds `line`, which ends in a line feed.
pub fn append(path: &Path, line: String, deadline: Option<Instant>) -> Result<()> {
    let path = path.to_owned();
    let until = earliest([
        Some(Instant::now() + WRITE_TIMEOUT),
        with_min_grace(deadline),
    ]);
    let append = move || {
        let mut file = files::without_waiting()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        if !file.metadata()?.is_file() {
            return file.write_all(line.as_bytes());
        }
        let is_locked = files::lock_until(&file, Instant::now() + LOCK_TIMEOUT).is_ok();
        let length = file.metadata()?.len();
        // A run that was killed may have left half a line, which must not spoil this one.
        let start = if ends_in_mid_line(&file, length)? {
            "\n"
        } else {
            ""
        };
        let written = file.write_all([start, &line].concat().as_bytes());
        if written.is_err() && is_locked {
            // The disk is full. No one else has written since, so only our own part goes.
            let _ = file.set_len(length);
        }
        written
    };
    Ok(threads::within(until, append)??)
}

fn ends_in_mid_line(file: &File, length: u64) -> io::Result<bool> {
    let mut last = [b'\n'];
    if length > 0 {
        files::read_at(file, &mut last, length - 1)?;
    }
    Ok(last != [b'\n'])
}
