//! Processes and signals, as far as messages and decisions need to know them.

use std::fmt;

/// Names and values for a command's environment.
pub type Variables = Vec<(String, Vec<u8>)>;

/// A process's ID.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Pid(pub i32);

impl fmt::Display for Pid {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    pub number: i32,
    /// Such as "TERM". A real-time signal has none.
    pub name: Option<&'static str>,
}

impl Signal {
    /// The status that a shell gives a process that died of this signal.
    pub fn status(self) -> u32 {
        (128 + self.number) as u32
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name {
            Some(name) => out.write_str(name),
            None => write!(out, "signal {}", self.number),
        }
    }
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(u32),
    Killed(Signal),
}

impl Exit {
    /// As a shell would give it.
    pub fn status(self) -> u32 {
        match self {
            Self::Code(code) => code,
            Self::Killed(signal) => signal.status(),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(out, "exit {code}"),
            Self::Killed(signal) => write!(out, "killed by {signal}"),
        }
    }
}
