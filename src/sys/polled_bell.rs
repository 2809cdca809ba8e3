//! The bell of a system that cannot wake another process through a file. Its listener polls.

use std::fs::File;
use std::io;
use std::time::Duration;

const POLL_EVERY: Duration = Duration::from_millis(100);

pub struct Bell;

impl Bell {
    pub fn at(_file: &File, _offset: usize) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn wake(&self) {}

    /// It returns whether or not the count has changed.
    pub fn wait(&self, _count: u32) -> io::Result<()> {
        std::thread::sleep(POLL_EVERY);
        Ok(())
    }
}
