//! Writes our own last words, and waits for their reader as long as the deadline and signals allow.

use std::io::{self, ErrorKind, Seek, Write};
use std::time::Instant;

use super::outbox::Patience;
use crate::sys::channel::Channel;
use crate::sys::files::temporary_folder;
use crate::sys::{Poller, relay};

/// Writes `bytes`, and waits for that. It fails with `TimedOut` if it has to leave some unsent.
pub fn deliver(
    to: Channel,
    mut bytes: &[u8],
    until: Option<Instant>,
    poller: &mut Poller,
) -> io::Result<()> {
    write_until(to, &mut bytes, until, poller)
}

/// As [`deliver`], but waits only for a last call. What the reader has not taken by then is left
/// with a small process, which ends when the reader has taken it or has gone.
pub fn deliver_or_leave(to: Channel, mut bytes: &[u8], poller: &mut Poller) -> io::Result<()> {
    match write_until(to, &mut bytes, Some(Instant::now()), poller) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            let mut rest = tempfile::tempfile_in(temporary_folder())?;
            rest.write_all(bytes)?;
            rest.rewind()?;
            relay(rest, Some(to))
        }
        written => written,
    }
}

/// Leaves in `bytes` what was not written.
fn write_until(
    to: Channel,
    bytes: &mut &[u8],
    until: Option<Instant>,
    poller: &mut Poller,
) -> io::Result<()> {
    let mut patience = Patience::new(until);
    while !bytes.is_empty() {
        let written = to.try_write(bytes)?;
        *bytes = &bytes[written..];
        if !bytes.is_empty() && patience.has_run_out() {
            return Err(ErrorKind::TimedOut.into());
        } else if written == 0 {
            poller.wait(vec![to.writable()], patience.until);
        }
    }
    Ok(())
}
