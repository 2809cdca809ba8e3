//! `--unix`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use percent_encoding::percent_decode;

use super::kind::{ProbeList, each};
use super::{Description, Probe};
use crate::model::{Finding, Source, words};
use crate::net::address::unix_failure;
use crate::net::dial::accepted;
use crate::sys::{files, sockets};
use crate::values;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when the Unix socket accepts. @NAME is an abstract one
    #[arg(long, value_name = "PATH", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    unix: Vec<PathBuf>,
}

impl Options {
    pub(super) fn probes(&self) -> Result<Vec<ProbeList>> {
        each(&self.unix, |path| {
            let path = match path.as_os_str().as_encoded_bytes().strip_prefix(b"unix://") {
                Some(rest) => files::path_from_bytes(percent_decode(rest).collect()),
                None => path.clone(),
            };
            let shown = words::path(&path);
            Unix::new(path).with_context(|| format!("invalid --unix: '{shown}'"))
        })
    }
}

pub(super) struct Unix(PathBuf);

impl Unix {
    pub(super) fn new(path: PathBuf) -> Result<Self> {
        ensure!(
            !path.as_os_str().is_empty(),
            "the path is empty (is a variable unset?)"
        );
        ensure!(
            sockets::fits_unix(&path),
            "the path is too long for a socket"
        );
        Ok(Self(path))
    }
}

impl Probe for Unix {
    fn describe(&self) -> Description {
        Description::new("unix", words::path(&self.0), Source::Server)
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        match sockets::reach_unix(&self.0) {
            Ok(()) => accepted(),
            Err(error) => unix_failure(&error),
        }
    }
}
