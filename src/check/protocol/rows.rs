//! Judges the result of an SQL query as it streams by, in memory that does not grow with it.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use super::server::ServerState;
use crate::model::Finding;
use crate::net::connection::io_finding;
use crate::net::dial::time_left;

/// How much of each message is kept: enough for an error's words, or the start of a row.
const KEPT: usize = 4096;
/// Once a row has passed, this much more is read, in which an error still counts. A result that
/// ends by then also leaves no broken connection in the server's log.
const READ_AFTER_A_PASS: usize = 1024 * 1024;

/// When the server should give a query up, so that none runs on after its try. It is a little
/// later than our own limit, which then gives the reason.
pub fn statement_timeout(until: Option<Instant>) -> Duration {
    const DAY: Duration = Duration::from_secs(86_400);
    time_left(until).min(DAY) + Duration::from_millis(250)
}

/// The start of a message of `length` bytes. [`skip_rest`] must follow before the next is read.
pub fn read_start(source: &mut impl Read, length: usize) -> Result<Vec<u8>, Finding> {
    let mut start = vec![0; length.min(KEPT)];
    source
        .read_exact(&mut start)
        .map_err(|error| io_finding(&error))?;
    Ok(start)
}

pub fn skip_rest(source: &mut impl Read, length: usize) -> Result<(), Finding> {
    let rest = length.saturating_sub(KEPT) as u64;
    match io::copy(&mut source.take(rest), &mut io::sink()) {
        Ok(skipped) if skipped == rest => Ok(()),
        Ok(_) => Err(io_finding(&ErrorKind::UnexpectedEof.into())),
        Err(error) => Err(io_finding(&error)),
    }
}

/// What the rows so far come to.
#[derive(Clone, Copy, Default)]
pub enum Rows {
    #[default]
    None,
    /// With what the last of them began with, as a reason.
    AllFailed(&'static str),
    Passed {
        bytes_since: usize,
    },
}

impl Rows {
    /// Takes a row of `length` bytes, whose first value in text is or begins with `first_value`.
    /// `None` is NULL.
    pub fn add(&mut self, first_value: Option<&[u8]>, length: usize) {
        *self = match (*self, first_value) {
            (Self::Passed { bytes_since }, _) => Self::Passed {
                bytes_since: bytes_since + length,
            },
            (_, None) => Self::AllFailed("the query gave NULL"),
            (_, Some(value)) if value.eq_ignore_ascii_case(b"false") => {
                Self::AllFailed("the query gave false")
            }
            (_, Some(value)) if is_zero(value) => Self::AllFailed("the query gave 0"),
            _ => Self::Passed {
                bytes_since: length,
            },
        };
    }

    /// Whether the rest of the result is to be left unread.
    pub fn are_enough(self) -> bool {
        matches!(self, Self::Passed { bytes_since } if bytes_since > READ_AFTER_A_PASS)
    }

    pub fn readiness(self) -> ServerState {
        match self {
            Self::None => ServerState::Down("the query gave no row"),
            Self::AllFailed(reason) => ServerState::Down(reason),
            Self::Passed { .. } => ServerState::Ready,
        }
    }
}

/// `0`, `0.00` or `-0`, or the bytes of one of MySQL's `BIT` columns.
fn is_zero(value: &[u8]) -> bool {
    let number = value.strip_prefix(b"-").unwrap_or(value);
    let mut parts = number.splitn(2, |&byte| byte == b'.');
    let is_all =
        |bytes: &[u8], wanted| !bytes.is_empty() && bytes.iter().all(|&byte| byte == wanted);
    parts.all(|digits| is_all(digits, b'0')) || is_all(value, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(values: &[Option<&str>]) -> bool {
        let mut rows = Rows::default();
        for value in values {
            rows.add(value.map(str::as_bytes), 1);
        }
        rows.readiness() == ServerState::Ready
    }

    #[test]
    fn only_null_false_and_zero_fail() {
        for value in ["0", "-0", "0.000", "FALSE", "\0"] {
            assert!(!passes(&[Some(value)]), "{value}");
        }
        for value in ["1", "0.01", "0e1234", "0.0.0", "", "-", "f", "\x01"] {
            assert!(passes(&[Some(value)]), "{value}");
        }
    }

    #[test]
    fn one_row_that_passes_is_enough() {
        assert!(passes(&[None, Some("1"), Some("0")]));
        assert!(!passes(&[None, Some("0")]));
        assert!(!passes(&[]));
    }
}
