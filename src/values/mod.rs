//! Parsers for the values of options. Each error says what is wrong and shows a valid spelling.

pub mod duration;
mod patterns;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};

pub use self::patterns::PatternReader;
use crate::model::{Pid, Signal};
use crate::schedule::{FibonacciStart, WorkTarget};
use crate::sys::{LARGEST_STATUS, fault_in_script, parse_signal};

/// Of options that are each paired with whether they were given, the first that was.
pub fn first_given<T>(options: impl IntoIterator<Item = (bool, T)>) -> Option<T> {
    let mut options = options.into_iter();
    options.find_map(|(is_given, option)| is_given.then_some(option))
}

/// A set of exit or HTTP statuses.
#[derive(Clone, Debug, PartialEq)]
pub struct Codes(Vec<RangeInclusive<u64>>);

impl Codes {
    pub fn contains(&self, code: impl Into<u64>) -> bool {
        let code = code.into();
        self.0.iter().any(|range| range.contains(&code))
    }

    /// The first code of each range. If two sets have a code in common, one of these is such a code.
    pub fn starts(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|range| *range.start() as u32)
    }

    fn parse(text: &str, allowed: RangeInclusive<u64>, example: &str) -> Result<Self, String> {
        let item = |item| match range(item) {
            Ok(range) if allowed.contains(range.start()) && allowed.contains(range.end()) => {
                Ok(range)
            }
            Ok(_) => Err(format!(
                "'{}' is outside {} to {}",
                item.trim(),
                allowed.start(),
                allowed.end()
            )),
            Err(cause) => Err(cause),
        };
        let ranges: Result<_, _> = text.split(',').map(item).collect();
        ranges
            .map(Self)
            .map_err(|cause| format!("{cause}; write a list such as {example}"))
    }
}

pub fn exit_codes(text: &str) -> Result<Codes, String> {
    Codes::parse(text, 0..=LARGEST_STATUS.into(), "1,7,20-29")
}

pub fn http_codes(text: &str) -> Result<Codes, String> {
    Codes::parse(text, 100..=999, "200-299,401")
}

fn whole_number(text: &str) -> Result<u64, String> {
    match text.trim() {
        "" => Err("a number is missing".into()),
        text => text
            .parse()
            .map_err(|_| format!("'{text}' is not a whole number of 0 or more")),
    }
}

fn range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    let (low, high) = (whole_number(low)?, whole_number(high)?);
    if low <= high {
        Ok(low..=high)
    } else {
        Err(format!("the range {low}-{high} runs backwards"))
    }
}

pub fn target(text: &str) -> Result<WorkTarget, String> {
    let range = range(text).map_err(|cause| format!("{cause}; write LOW-HIGH, such as 5-10"))?;
    Ok(WorkTarget {
        low: *range.start(),
        high: *range.end(),
    })
}

pub fn match_count(text: &str) -> Result<u64, String> {
    let count = whole_number(text).ok().filter(|&count| count > 0);
    count.ok_or_else(|| "write a whole number of 1 or more".into())
}

pub fn signal(text: &str) -> Result<Signal, String> {
    Ok(parse_signal(text)?)
}

pub fn name(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err(EMPTY)
    } else {
        Ok(text.into())
    }
}

/// It becomes the name of a log and of a socket, whose path has to be short.
pub fn service_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if text.is_empty() {
        Err(EMPTY)
    } else if !text.chars().all(is_allowed) || text.starts_with(['.', '-']) {
        Err(
            "a service's name may hold letters, digits, '.', '_' and '-', and does not begin with '.' or '-'",
        )
    } else if text.len() > 64 {
        Err("a service's name may have 64 characters at most")
    } else {
        Ok(text.into())
    }
}

/// A number of attempts. `None` is unlimited.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempts(pub Option<u64>);

pub fn attempts(text: &str) -> Result<Attempts, String> {
    match whole_number(text) {
        Ok(count @ 1..) => Ok(Attempts(Some(count))),
        _ if text.trim().eq_ignore_ascii_case("unlimited") => Ok(Attempts(None)),
        _ => Err("the first attempt counts too, so write 1 or more, or 'unlimited'".into()),
    }
}

pub fn jitter(text: &str) -> Result<f64, String> {
    let jitter = text
        .trim()
        .parse()
        .ok()
        .filter(|jitter| (0.0..=1.0).contains(jitter));
    jitter.ok_or_else(|| "write a number from 0 to 1, such as 0.2".into())
}

pub fn factor(text: &str) -> Result<f64, String> {
    let factor = text
        .trim()
        .parse()
        .ok()
        .filter(|factor| (1.0..f64::INFINITY).contains(factor));
    factor.ok_or_else(|| "write a number of 1 or more, such as 1.5".into())
}

pub fn seed(text: &str) -> Result<u64, String> {
    whole_number(text)
}

pub fn fib_start(text: &str) -> Result<FibonacciStart, String> {
    match text.trim() {
        "random" => Ok(FibonacciStart::Random),
        text => text
            .parse()
            .map(FibonacciStart::At)
            .map_err(|_| "write a whole number such as 3, or 'random'".into()),
    }
}

pub fn pid(text: &str) -> Result<Pid, String> {
    let pid = text.trim().parse().ok().filter(|&pid| pid > 0);
    pid.map(Pid)
        .ok_or_else(|| "not a process ID; write one such as $!".into())
}

/// The work of each round of a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Rounds(pub Vec<u64>);

pub fn rounds(text: &str) -> Result<Rounds, String> {
    let work: Result<_, _> = text.split(',').map(whole_number).collect();
    work.map(Rounds)
        .map_err(|cause| format!("{cause}; write each round's work, such as --plan=0,0,3"))
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("write 1 or 0".into()),
    }
}

const EMPTY: &str = "it is empty (is a variable unset?)";

/// Refuses a blank script, which the shell would run with success.
pub fn script() -> impl TypedValueParser<Value = OsString> {
    let blank = |text: &OsString| text.as_encoded_bytes().trim_ascii().is_empty();
    OsStringValueParser::new().try_map(move |text| if blank(&text) { Err(EMPTY) } else { Ok(text) })
}

/// A script for the system's own shell.
pub fn shell_script() -> impl TypedValueParser<Value = OsString> {
    script().try_map(|text| fault_in_script(&text).map_or(Ok(text), Err))
}

pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|text| {
        if text.is_empty() {
            Err(EMPTY)
        } else {
            Ok(text.into())
        }
    })
}
