//! Stands in for `unix/writers.rs` on a system that does not tell who has a file open.

use std::path::Path;

use crate::sys::files::Metadata;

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
