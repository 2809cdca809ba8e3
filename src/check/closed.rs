//! `--closed`: leaves out the files that some process has open for writing.

use std::path::PathBuf;

use crate::model::{Finding, Truth};
use crate::sys::Writers;
use crate::sys::files::Metadata;

#[derive(Default)]
pub(super) struct ClosedFilter(Writers);

impl ClosedFilter {
    /// Leaves the first `needed` closed ones of `files`. If there are fewer, gives the reason.
    pub(super) fn apply(
        &mut self,
        files: &mut Vec<(PathBuf, Metadata)>,
        needed: usize,
    ) -> Option<Finding> {
        let mut survey = self.0.survey();
        let mut fault = Finding::new(Truth::Fails, "still open for writing");
        files.retain(|(_, file)| !survey.has_known_writer(file));
        if files.len() < needed {
            return Some(fault);
        }
        let mut closed = 0;
        files.retain(|(path, file)| {
            if closed == needed {
                return false;
            }
            let is_open = if file.is_file() {
                survey.is_open(path, file).map_err(|cause| {
                    format!("cannot tell whether it is closed: {cause}; use --stable instead")
                })
            } else {
                Err("--closed needs a regular file; for those in a folder, use --glob".into())
            };
            let is_closed = is_open == Ok(false);
            closed += usize::from(is_closed);
            if let Err(reason) = is_open {
                fault = Finding::new(Truth::Unknown, reason);
            }
            is_closed
        });
        (closed < needed).then_some(fault)
    }
}
