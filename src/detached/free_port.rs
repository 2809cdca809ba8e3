//! `--free-port`.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::protocol::now_us;
use crate::model::words;
use crate::report::Console;
use crate::sys::{files, sockets};

/// Below those that systems give to outgoing connections, which could take the port before its server does.
const PORTS: Range<u16> = 20_000..32_768;
const MINUTE_IN_MICROSECONDS: u64 = 60_000_000;
/// Each line has a port, and when it was given out.
const RESERVATIONS: &str = "smartdelay-ports";
const LARGEST_FILE: u64 = 1024 * 1024;
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

type Reservations = BTreeMap<u16, u64>;

/// A port that is free on loopback, and that no other call has been given in the last minute.
pub fn free_port(console: &mut Console) -> Result<u16> {
    let port = match reserve() {
        Ok(port) => port,
        Err(error) => {
            let cause = words::describe(&error);
            console.warn(&format!(
                "another call may be given the same port, since {RESERVATIONS} in the system's temporary folder cannot be used: {cause}"
            ));
            pick(&Reservations::new())
        }
    };
    port.with_context(|| format!("no port from {} to {} is free", PORTS.start, PORTS.end - 1))
}

fn reserve() -> io::Result<Option<u16>> {
    let mut file = files::open_machine_wide(RESERVATIONS)?;
    files::lock_until(&file, Instant::now() + LOCK_TIMEOUT)?;
    let now = now_us();
    let mut reservations = read(&file)?;
    reservations.retain(|_, given_at| now.abs_diff(*given_at) < MINUTE_IN_MICROSECONDS);
    let port = pick(&reservations);
    reservations.extend(port.map(|port| (port, now)));
    let lines = reservations
        .iter()
        .map(|(port, given_at)| format!("{port} {given_at}\n"));
    let text: String = lines.collect();
    file.rewind()?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    Ok(port)
}

/// Anyone can write to the file, so a line that makes no sense is passed over.
fn read(file: &File) -> io::Result<Reservations> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    let reservation = |line: &str| {
        let (port, given_at) = line.split_once(' ')?;
        Some((port.parse().ok()?, given_at.parse().ok()?))
    };
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(reservation)
        .collect())
}

fn pick(reservations: &Reservations) -> Option<u16> {
    let first = RandomState::new().hash_one(()) as usize % PORTS.len();
    let mut ports = PORTS.cycle().skip(first).take(PORTS.len());
    ports.find(|port| !reservations.contains_key(port) && sockets::is_port_free(*port))
}
