//! Durations as people write them.
//!
//! humantime supplies the units. The numbers are read here, because it rejects `5` and `.5s`, and panics on
//! some large sums.

use std::time::Duration;

const YEAR: Duration = Duration::from_secs(31_557_600);
const NO_COMMA: &str = "a duration takes a decimal point and no comma; write 1.5s or 1500ms";
const NO_COLON: &str =
    "a duration is a length of time, and no time of day; write one such as 6h or 1m30s";

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text.is_empty() {
        return Err("the duration is empty (is a variable unset?); write one such as 30s".into());
    }
    if text.starts_with('-') {
        return Err("a duration cannot be negative; write one such as 30s".into());
    }
    if text.contains(',') {
        return Err(NO_COMMA.into());
    }
    if text.contains(':') {
        return Err(NO_COLON.into());
    }
    let nanos = match split(text, is_numeric) {
        (number, "") => term_in_nanos(number, "s")?,
        _ => sum_in_nanos(text)?,
    };
    if nanos > YEAR.as_nanos() as f64 {
        return Err("that is more than a year; write 365d at most, or -t 0 for no limit".into());
    }
    // Zero often means "none", so a tiny duration must not round to it.
    Ok(Duration::from_nanos(
        (nanos.round() as u64).max(u64::from(nanos > 0.0)),
    ))
}

/// The value of `--delay`.
#[derive(Clone, Debug, PartialEq)]
pub enum Delays {
    /// The delay that a schedule starts from.
    One(Duration),
    /// Two or more, which are a schedule of their own.
    List(Vec<Duration>),
}

impl Delays {
    fn all(&self) -> &[Duration] {
        match self {
            Self::One(delay) => std::slice::from_ref(delay),
            Self::List(delays) => delays,
        }
    }

    pub fn first(&self) -> Duration {
        self.all()[0]
    }

    pub fn shortest(&self) -> Duration {
        self.all().iter().copied().fold(self.first(), Duration::min)
    }

    pub fn longest(&self) -> Duration {
        self.all().iter().copied().fold(self.first(), Duration::max)
    }
}

/// One duration, or a list. In a list each needs its unit, since `1,5s` may be meant as 1.5s.
pub fn delays(text: &str) -> Result<Delays, String> {
    if !text.contains(',') {
        return parse(text).map(Delays::One);
    }
    let item = |item: &str| match split(item.trim(), is_numeric) {
        ("", "") => Err("a delay is missing from the list (is a variable unset?)".into()),
        (_, "") => Err(format!(
            "{NO_COMMA}, or give each delay of a list its unit, as in 1s,5s"
        )),
        _ => parse(item),
    };
    let list: Result<_, _> = text.split(',').map(item).collect();
    list.map(Delays::List)
}

fn sum_in_nanos(mut text: &str) -> Result<f64, String> {
    let mut nanos = 0.0;
    while !text.is_empty() {
        let (number, rest) = split(text, is_numeric);
        let (unit, rest) = split(rest, char::is_alphabetic);
        nanos += term_in_nanos(number, unit)?;
        text = rest;
    }
    Ok(nanos)
}

fn term_in_nanos(number: &str, unit: &str) -> Result<f64, String> {
    let count: f64 = number
        .parse()
        .map_err(|_| "not a duration; write one such as 500ms, 1.5s or 1m30s")?;
    match unit {
        "" => Err(format!(
            "{number} needs a unit after it; write one such as 1m30s"
        )),
        "M" => Err(format!(
            "M could mean minutes or months; write {number}m for minutes"
        )),
        _ => match humantime::parse_duration(&format!("1{}", unit.to_lowercase())) {
            Ok(one) => Ok(count * one.as_nanos() as f64),
            Err(_) => Err(format!(
                "unknown unit '{unit}'; write ms, s, m, h or d, as in {number}s"
            )),
        },
    }
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// The leading characters that are `wanted`, and what follows them and any space.
fn split(text: &str, wanted: fn(char) -> bool) -> (&str, &str) {
    let (head, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    (head, rest.trim_start())
}
