//! Bytes kept for later: in memory while they are few, then in a private, unlinked file.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Result, anyhow};

use crate::model::words::{self, describe};
use crate::sys::files::{self, TEMPORARY_FOLDER_VARIABLE, temporary_folder};

const IN_MEMORY: usize = 1024 * 1024;

#[derive(Default)]
pub(super) struct Spool {
    memory: Vec<u8>,
    file: Option<File>,
    len: u64,
}

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.file.is_none() && self.memory.len() + bytes.len() > IN_MEMORY {
            let mut file = tempfile::tempfile_in(temporary_folder()).map_err(failure)?;
            file.write_all(&self.memory).map_err(failure)?;
            self.file = Some(file);
            self.memory = Vec::new();
        }
        match &mut self.file {
            Some(file) => file.write_all(bytes).map_err(failure)?,
            None => {
                // Pages cost nothing until they are used, whereas growing would leave copies behind.
                self.memory.reserve_exact(IN_MEMORY - self.memory.len());
                self.memory.extend_from_slice(bytes);
            }
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Fills as much of `buffer` as there is from `offset` on, and returns that length.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let length = (self.len - offset).min(buffer.len() as u64) as usize;
        match &self.file {
            Some(file) => {
                files::read_exact_at(file, &mut buffer[..length], offset).map_err(failure)?
            }
            None => buffer[..length].copy_from_slice(&self.memory[offset as usize..][..length]),
        }
        Ok(length)
    }
}

fn failure(error: io::Error) -> anyhow::Error {
    anyhow!(
        "temporary file in {}: {} ({TEMPORARY_FOLDER_VARIABLE} names another folder)",
        words::path(&temporary_folder()),
        describe(&error)
    )
}
