//! `--tcp` and `--unix`.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::dial::{Endpoint, broken};
use super::files::missing;
use super::{Answer, Finding, Probe, Truth};
use crate::report::words;
use crate::sys::io::connect_unix;

fn accepted() -> Finding {
    Finding::new(Truth::Holds, "accepts connections")
}

pub(super) struct Tcp {
    endpoint: Endpoint,
    hold: Option<Duration>,
}

impl Tcp {
    pub(super) fn new(text: &str, hold: Option<Duration>) -> Result<Self> {
        let parse = |address: &str| {
            ensure!(
                !address.is_empty(),
                "the address is empty (is a variable unset?)"
            );
            ensure!(
                !address.contains('/'),
                "write HOST:PORT, or use --http for a URL"
            );
            let bare_port = address.bytes().all(|byte| byte.is_ascii_digit());
            Endpoint::parse(
                &if bare_port {
                    format!("localhost:{address}")
                } else {
                    address.into()
                },
                None,
            )
        };
        let address = text
            .trim()
            .strip_prefix("tcp://")
            .map_or(text.trim(), |rest| rest.trim_end_matches('/'));
        let endpoint = parse(address).with_context(|| format!("'{}'", words::url(text)))?;
        Ok(Self {
            endpoint,
            hold: hold.filter(|hold| !hold.is_zero()),
        })
    }
}

impl Probe for Tcp {
    fn kind(&self) -> &'static str {
        "tcp"
    }

    fn target(&self) -> String {
        self.endpoint.to_string()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn probe(&mut self, until: Option<Instant>) -> Answer {
        let (endpoint, hold) = (self.endpoint.clone(), self.hold);
        match endpoint.knock() {
            Err(finding) => Answer::Now(finding),
            Ok(Some(_)) if hold.is_none() => Answer::Now(accepted()),
            Ok(stream) => Answer::Later(Box::new(move || {
                match stream.map_or_else(|| endpoint.connect(until), Ok) {
                    Ok(stream) => hold.map_or_else(accepted, |hold| held(stream, hold)),
                    Err(finding) => finding,
                }
            })),
        }
    }
}

/// A container's port proxy accepts for a server that is not there yet, and then closes.
fn held(mut stream: TcpStream, hold: Duration) -> Finding {
    let until = Some(Instant::now() + hold);
    loop {
        match stream
            .set_read_timeout(Some(super::dial::remaining(until)))
            .and_then(|()| stream.read_exact(&mut [0]))
        {
            Err(error) if error.kind() == ErrorKind::WouldBlock && !crate::sys::is_past(until) => {}
            Err(error) if error.kind() != ErrorKind::WouldBlock => return broken(&error),
            _ => return accepted(),
        }
    }
}

pub(super) struct Unix(PathBuf);

impl Unix {
    pub(super) fn new(path: &Path) -> Result<Self> {
        SocketAddr::from_pathname(path)
            .ok()
            .with_context(|| format!("'{}' is too long for a socket", words::path(path)))?;
        Ok(Self(path.into()))
    }
}

impl Probe for Unix {
    fn kind(&self) -> &'static str {
        "unix"
    }

    fn target(&self) -> String {
        words::path(&self.0)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn probe(&mut self, _: Option<Instant>) -> Answer {
        let finding = match connect_unix(&self.0) {
            Ok(_) => accepted(),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                Finding::new(Truth::Fails, "connection refused")
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Finding::new(Truth::Unknown, "its queue is full")
            }
            Err(error) => missing(&error),
        };
        Answer::Now(Finding {
            knock: finding.truth == Truth::Fails,
            ..finding
        })
    }
}
