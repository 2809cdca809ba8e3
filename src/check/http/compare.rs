//! Compares JSON values as text, so that no digit of a long number is lost to a float.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// Values nested deeper than this count as different, which bounds the stack.
const DEEPEST: usize = 128;

/// As `==` on parsed JSON, but that numbers are exact, and 1 is 1.0.
pub(super) fn same(one: &RawValue, other: &RawValue) -> bool {
    same_within(DEEPEST, one.get(), other.get())
}

fn same_within(depth: usize, one: &str, other: &str) -> bool {
    let same_members = |one: &RawValue, other: &RawValue| {
        depth > 0 && same_within(depth - 1, one.get(), other.get())
    };
    match one.as_bytes().first() {
        Some(b'[') => both::<Vec<&RawValue>>(one, other).is_some_and(|(one, other)| {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| same_members(a, b))
        }),
        Some(b'{') => {
            both::<BTreeMap<String, &RawValue>>(one, other).is_some_and(|(one, other)| {
                let mut values = one.values().zip(other.values());
                one.keys().eq(other.keys()) && values.all(|(a, b)| same_members(a, b))
            })
        }
        Some(b'"') => both::<String>(one, other).is_some_and(|(one, other)| one == other),
        _ => {
            one == other
                || Decimal::parse(one).is_some_and(|one| Some(one) == Decimal::parse(other))
        }
    }
}

fn both<'a, T: serde::Deserialize<'a>>(one: &'a str, other: &'a str) -> Option<(T, T)> {
    let parse = |text| serde_json::from_str(text).ok();
    parse(one).zip(parse(other))
}

/// A number in the one form that all its spellings share: `digits` times ten to the `exponent`.
#[derive(Default, PartialEq)]
struct Decimal {
    is_negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    exponent: i128,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all_digits = format!("{whole}{fraction}");
        if !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all_digits.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        let shift = whole.len() as i128 - significant.len() as i128;
        Some(Self {
            is_negative: unsigned != mantissa,
            digits: significant.trim_start_matches('0').into(),
            exponent: i128::from(exponent.parse::<i64>().ok()?) + shift,
        })
    }
}

#[cfg(test)]
mod tests {
    fn same(one: &str, other: &str) -> bool {
        let raw = |text| serde_json::from_str(text).unwrap();
        super::same(raw(one), raw(other))
    }

    #[test]
    fn a_number_is_the_same_in_any_spelling() {
        for (one, other) in [
            ("1", "1.0"),
            ("1500", "1.5E+3"),
            ("0.025", "25e-3"),
            ("-0.0", "0e7"),
            (
                r#"{"a": [1e400], "b": "\u0078"}"#,
                r#"{"b":"x","a":[10e399]}"#,
            ),
        ] {
            assert!(same(one, other) && same(other, one), "{one}");
        }
    }

    #[test]
    fn every_digit_counts() {
        for (one, other) in [
            ("100000000000000000001", "100000000000000000002"),
            ("[9007199254740993]", "[9007199254740992.0]"),
            ("0.1", "0.10000000000000000001"),
            ("1e-400", "0"),
            ("1", "-1"),
            ("1", "10"),
            ("0", "false"),
            ("0", r#""0""#),
        ] {
            assert!(!same(one, other) && !same(other, one), "{one}");
        }
    }
}
