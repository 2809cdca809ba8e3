//! Reads an open log from where it was left, and notices when it has been written anew.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::sys::ReadableWatch;
use crate::sys::files::{self, FileId, Metadata, Stamp};
use crate::sys::streams::unless_blocked;
use crate::text::{Lines, OpenLine};

/// This many of the last bytes read are kept, to tell a log that grew from one that was replaced in place.
const REMEMBERED: usize = 128;
/// This many of the first bytes are kept too, since a status file that is written anew may end as it did before.
const REMEMBERED_START: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    File,
    /// A pipe or a device, which has no offsets.
    Stream,
}

/// With `--fresh`, the file as it was at the start, for as long as nothing has been added to it.
struct Skipped {
    stamp: Stamp,
    /// It seemed rewritten at the last look.
    seemed_rewritten: bool,
}

pub(super) struct LogReader {
    /// For a pipe that had a writer, but no data, at the last read.
    pub empty_pipe: Option<ReadableWatch>,
    /// `None` while it is closed between looks.
    file: Option<File>,
    pub id: FileId,
    medium: Medium,
    pub offset: u64,
    first_bytes: Vec<u8>,
    /// The bytes just before `offset`.
    last_bytes: Vec<u8>,
    skipped: Option<Skipped>,
    pub lines: Lines,
    pub open_line: OpenLine,
}

impl LogReader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = files::without_waiting().read(true).open(path)?;
        let state = files::metadata_of(&file)?;
        Ok(Self {
            empty_pipe: None,
            file: Some(file),
            id: Stamp::of(&state).id,
            medium: if state.is_file() {
                Medium::File
            } else {
                Medium::Stream
            },
            offset: 0,
            first_bytes: Vec::new(),
            last_bytes: Vec::new(),
            skipped: None,
            lines: Lines::default(),
            open_line: OpenLine::default(),
        })
    }

    fn file(&self) -> &File {
        self.file
            .as_ref()
            .expect("a log is reopened before it is read")
    }

    /// Closes the file until the next look, where others could not put a new one in its place.
    pub(super) fn close_between_looks(&mut self) {
        if files::OPEN_FILES_BLOCK_REPLACING && self.medium == Medium::File {
            self.file = None;
        }
    }

    /// Finds the file again at `path` or, after a rotation, beside it. False if it is in neither place.
    pub(super) fn reopen(&mut self, path: &Path) -> io::Result<bool> {
        if self.file.is_some() {
            return Ok(true);
        }
        let open_if_ours = |path: &Path| match Self::open(path) {
            Ok(again) if again.id == self.id => Ok(again.file),
            Err(error) if !files::is_absent(&error) => Err(error),
            Ok(_) | Err(_) => Ok(None),
        };
        let rotated = || {
            let entries = fs::read_dir(std::path::absolute(path).ok()?.parent()?).ok()?;
            let mut paths = entries.flatten().map(|entry| entry.path());
            paths.find(|path| Stamp::at(path).is_some_and(|stamp| stamp.id == self.id))
        };
        self.file = match open_if_ours(path)? {
            None => rotated().map_or(Ok(None), |path| open_if_ours(&path))?,
            found => found,
        };
        Ok(self.file.is_some())
    }

    pub(super) fn stamp(&self) -> io::Result<Stamp> {
        Ok(Stamp::of(&files::metadata_of(self.file())?))
    }

    /// Passes over what the file held when it was as `old`.
    pub(super) fn skip(&mut self, old: Stamp) -> io::Result<()> {
        if self.medium != Medium::File
            || self.id != old.id
            || self.file().metadata()?.len() < old.size
        {
            return Ok(());
        }
        self.first_bytes = self.bytes_at(0, REMEMBERED_START.min(old.size as usize))?;
        self.lines = Lines::resuming(&self.first_bytes);
        self.offset = old.size;
        self.last_bytes = self.before_offset(REMEMBERED.min(old.size as usize))?;
        self.skipped = Some(Skipped {
            stamp: old,
            seemed_rewritten: false,
        });
        Ok(())
    }

    fn before_offset(&self, length: usize) -> io::Result<Vec<u8>> {
        self.bytes_at(self.offset - length as u64, length)
    }

    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = files::read_at(self.file(), &mut bytes, offset)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Starts over if the file was truncated, even if it has outgrown our offset again since.
    pub(super) fn follow_truncation(&mut self) -> io::Result<()> {
        if self.medium != Medium::File {
            return Ok(());
        }
        if self.is_rewritten_alike(&files::metadata_of(self.file())?)
            || self.before_offset(self.last_bytes.len())? != self.last_bytes
            || self.bytes_at(0, self.first_bytes.len())? != self.first_bytes
        {
            self.offset = 0;
            self.first_bytes.clear();
            self.last_bytes.clear();
            self.skipped = None;
            self.lines = Lines::default();
            self.open_line = OpenLine::default();
        }
        Ok(())
    }

    /// `echo ready >log` over yesterday's "ready" changes nothing but the time.
    fn is_rewritten_alike(&mut self, now: &Metadata) -> bool {
        let stamp = Stamp::of(now);
        let only_time_differs =
            |old: &&mut Skipped| old.stamp.size == stamp.size && old.stamp != stamp;
        let Some(skipped) = self.skipped.as_mut().filter(only_time_differs) else {
            return false;
        };
        // `touch` sets the times of access and of modification, and a write only the latter. So an
        // access that is no older is taken for a touch, which adds no line.
        if !skipped.seemed_rewritten && now.accessed().ok() >= now.modified().ok() {
            skipped.stamp = stamp;
            return false;
        }
        // An append sets the time a moment before the size, so it takes a second look to be sure.
        std::mem::replace(&mut skipped.seemed_rewritten, true)
    }

    /// 0 when there is no more for now.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = if self.medium == Medium::File {
            unless_blocked(files::read_at(self.file(), buffer, self.offset))?
        } else {
            let length = unless_blocked(self.file().read(buffer))?;
            self.empty_pipe = length.is_none().then(|| ReadableWatch::new(self.file()));
            length
        };
        let length = length.unwrap_or(0);
        if length > 0 {
            if self.offset == self.first_bytes.len() as u64 {
                let room = REMEMBERED_START - self.first_bytes.len();
                self.first_bytes
                    .extend_from_slice(&buffer[..length.min(room)]);
            }
            self.offset += length as u64;
            self.skipped = None;
            self.last_bytes
                .extend_from_slice(&buffer[length.saturating_sub(REMEMBERED)..length]);
            self.last_bytes
                .drain(..self.last_bytes.len().saturating_sub(REMEMBERED));
        }
        Ok(length)
    }
}
