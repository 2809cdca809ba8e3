//! Refinements that only Unix can have. None of these is ever made here.

use std::fs::File;
use std::time::Instant;

use crate::model::Pid;

/// The closing of our files and the end of a job come in one step of our death, so no guard is needed between them.
pub struct StdinGuard(pub Pid);

impl StdinGuard {
    pub fn of(_: &File) -> Option<Self> {
        None
    }
}

/// Windows does not count who has written to a file.
pub enum StdoutWrites {}

impl StdoutWrites {
    pub fn begin() -> Option<Self> {
        None
    }

    pub fn has_command_written(&self) -> bool {
        match *self {}
    }
}

/// A log that is a pipe is read by a call that blocks, and so is never found empty.
pub struct ReadableWatch;

impl ReadableWatch {
    pub fn new(_: &File) -> Self {
        Self
    }

    pub fn has_fired(&self) -> bool {
        false
    }

    pub fn wait(&self, _: Instant) {}
}
