//! Reads an open log from where it was left, and notices when it has been written anew.

use std::fs::{File, Metadata};
use std::io::{self, Read};

use std::path::Path;

use crate::sys::files::{self, FileId, Stamp};
use crate::sys::io::unless_blocked;
use crate::text::Lines;

/// So many of the last bytes read are kept, to tell a log that grew from one that was replaced in place.
const WITNESS: usize = 128;

pub(super) struct Tail {
    file: File,
    pub id: FileId,
    /// Otherwise a pipe, which has no offsets.
    regular: bool,
    pub offset: u64,
    witness: Vec<u8>,
    /// With `--fresh`, the file as it was at the start, for as long as nothing has been added.
    skipped: Option<Stamp>,
    /// It seemed rewritten at the last look.
    suspect: bool,
    pub lines: Lines,
}

impl Tail {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = files::without_waiting().read(true).open(path)?;
        let state = file.metadata()?;
        let (id, regular) = (Stamp::of(&state).id, state.is_file());
        let (witness, lines) = Default::default();
        Ok(Self {
            file,
            id,
            regular,
            offset: 0,
            witness,
            skipped: None,
            suspect: false,
            lines,
        })
    }

    /// Passes over what the file held when it was as `old`.
    pub(super) fn skip(&mut self, old: Stamp) -> io::Result<()> {
        if self.regular && self.id == old.id && self.file.metadata()?.len() >= old.size {
            let mut head = [0; 2];
            let length = files::read_at(&self.file, &mut head, 0)?.min(old.size as usize);
            self.lines = Lines::after(&head[..length]);
            (self.offset, self.skipped) = (old.size, Some(old));
            self.witness = self.before_offset(WITNESS.min(old.size as usize))?;
        }
        Ok(())
    }

    fn before_offset(&self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = files::read_at(&self.file, &mut bytes, self.offset - length as u64)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Starts over if the file was truncated, even if it has outgrown our offset again since.
    pub(super) fn follow_truncation(&mut self) -> io::Result<()> {
        if self.regular
            && (self.is_rewritten_alike(&self.file.metadata()?)
                || self.before_offset(self.witness.len())? != self.witness)
        {
            (self.offset, self.witness, self.skipped, self.lines) = Default::default();
        }
        Ok(())
    }

    /// `echo ready >log` over yesterday's "ready" changes nothing but the time.
    fn is_rewritten_alike(&mut self, now: &Metadata) -> bool {
        let stamp = Stamp::of(now);
        let Some(skipped) = self
            .skipped
            .as_mut()
            .filter(|old| old.size == stamp.size && **old != stamp)
        else {
            return false;
        };
        // `touch` sets both times, and writes no line. A read since then only moves the one on.
        if !self.suspect && now.accessed().ok() >= now.modified().ok() {
            *skipped = stamp;
            return false;
        }
        // An append sets the time a moment before the size, so it takes a second look to be sure.
        std::mem::replace(&mut self.suspect, true)
    }

    /// 0 when there is no more for now.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = if self.regular {
            files::read_at(&self.file, buffer, self.offset)
        } else {
            self.file.read(buffer)
        };
        let length = unless_blocked(read)?.unwrap_or(0);
        if length > 0 {
            (self.offset, self.skipped) = (self.offset + length as u64, None);
            self.witness
                .extend_from_slice(&buffer[length.saturating_sub(WITNESS)..length]);
            self.witness
                .drain(..self.witness.len().saturating_sub(WITNESS));
        }
        Ok(length)
    }
}
