//! `--tcp`.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::kind::{Kind, Probes, each};
use super::{Probe, Settings};
use crate::model::{Finding, Source, words};
use crate::net::dial::{Dialler, Endpoint, accepted, broken, remaining};
use crate::sys::is_past;
use crate::values::duration;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when some address of HOST accepts. A bare PORT is on localhost
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Vec<String>,
    /// With --tcp: the peer must send data, or keep the connection open for DUR
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    tcp_hold: Option<Duration>,
}

impl Kind for Options {
    const OPTION: &str = "tcp";
    const MODIFIERS: &[&str] = &["tcp_hold"];

    fn probes(self, settings: &Settings) -> Result<Probes> {
        if let (Some(hold), Some(limit)) = (self.tcp_hold, settings.attempt_timeout) {
            ensure!(
                hold < limit,
                "--tcp-hold must be shorter than --attempt-timeout"
            );
        }
        each(&self.tcp, |text| {
            let endpoint =
                parse(text).with_context(|| format!("invalid --tcp: '{}'", words::url(text)))?;
            Ok(Tcp {
                dialler: Dialler::new(endpoint),
                hold: self.tcp_hold.unwrap_or_default(),
            })
        })
    }
}

fn parse(text: &str) -> Result<Endpoint> {
    let text = text.trim();
    let address = match text.strip_prefix("tcp://") {
        Some(rest) => rest.trim_end_matches('/'),
        None => text,
    };
    ensure!(
        !address.is_empty(),
        "the address is empty (is a variable unset?)"
    );
    ensure!(
        !address.contains('/'),
        "write HOST:PORT, or use --http for a URL"
    );
    if address.bytes().all(|byte| byte.is_ascii_digit()) {
        Endpoint::parse(&format!("localhost:{address}"), None)
    } else {
        Endpoint::parse(address, None)
    }
}

struct Tcp {
    dialler: Dialler,
    /// Zero without `--tcp-hold`.
    hold: Duration,
}

impl Probe for Tcp {
    fn kind(&self) -> &'static str {
        "tcp"
    }

    fn target(&self) -> String {
        self.dialler.endpoint.to_string()
    }

    fn source(&self) -> Source {
        Source::Server
    }

    fn least_time(&self) -> Duration {
        self.hold
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        let refusal = self.dialler.knock();
        if self.hold.is_zero() && self.dialler.take_answered().is_some() {
            return Some(accepted());
        }
        refusal
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        match self.dialler.connect(until) {
            Ok(_) if self.hold.is_zero() => accepted(),
            Ok(stream) => stays_open(stream, self.hold),
            Err(finding) => finding,
        }
    }
}

/// A container's port proxy accepts for a server that is not there yet, and then closes.
fn stays_open(mut stream: TcpStream, hold: Duration) -> Finding {
    let until = Some(Instant::now() + hold);
    while !is_past(until) {
        let timed = stream.set_read_timeout(Some(remaining(until)));
        match timed.and_then(|()| stream.read_exact(&mut [0])) {
            Ok(()) => break,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return broken(&error),
        }
    }
    accepted()
}
