//! `--unix`.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::kind::{Kind, Probes, each};
use super::{Probe, Settings};
use crate::model::{Again, Finding, Source, Truth, words};
use crate::net::dial::accepted;
use crate::sys::files::is_absent;
use crate::sys::sockets;
use crate::values;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when the Unix socket accepts
    #[arg(long, value_name = "PATH", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    unix: Vec<PathBuf>,
}

impl Kind for Options {
    const OPTION: &str = "unix";

    fn probes(self, _: &Settings) -> Result<Probes> {
        each(self.unix, |path| {
            ensure!(
                sockets::fits_unix(&path),
                "invalid --unix: '{}' is too long for a socket",
                words::path(&path)
            );
            Ok(Unix(path))
        })
    }
}

struct Unix(PathBuf);

impl Probe for Unix {
    fn kind(&self) -> &'static str {
        "unix"
    }

    fn target(&self) -> String {
        words::path(&self.0)
    }

    fn source(&self) -> Source {
        Source::Server
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        let Err(error) = sockets::connect_unix(&self.0) else {
            return accepted();
        };
        let no_listener = |reason| Finding::new(Truth::Fails, reason).again(Again::Knock);
        match error.kind() {
            ErrorKind::ConnectionRefused => no_listener("connection refused"),
            ErrorKind::WouldBlock => Finding::new(Truth::Unknown, "its queue is full"),
            _ if is_absent(&error) => no_listener("not found"),
            _ => Finding::unknown(&error),
        }
    }
}
