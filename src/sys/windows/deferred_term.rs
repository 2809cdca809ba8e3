//! Windows has no TERM to put off.

/// Why `--drain` cannot work here.
pub const OBSTACLE: Option<&str> =
    Some("Windows has no TERM; after Ctrl-C the job has the time of -k to end");

pub fn defer() {}

pub fn is_received() -> bool {
    false
}

pub fn is_obeyed() -> bool {
    false
}

pub fn deliver() {}

pub fn settle() {}
