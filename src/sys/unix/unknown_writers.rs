//! Stands in for `writers.rs` on a system that does not tell who has a file open.

use std::fs::Metadata;
use std::path::Path;

#[derive(Default)]
pub struct Writers;

pub struct Survey;

impl Writers {
    pub fn survey(&mut self) -> Survey {
        Survey
    }
}

impl Survey {
    pub fn has_known_writer(&self, _: &Metadata) -> bool {
        false
    }

    pub fn is_open(&mut self, _: &Path, _: &Metadata) -> Result<bool, String> {
        Err("this system does not say".into())
    }
}
