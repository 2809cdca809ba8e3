//! `--http-json`: a value at a path in a JSON body.
//!
//! The body is searched as text, and never built into a tree, which could take thirty times its size.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::compare::same;
use crate::model::words;
use crate::text::decode_document;

/// An array or object with more text than this is not compared with a VALUE.
const LARGEST_COMPARED: usize = 256 * 1024;
/// How many characters of a scalar a reason shows.
const SHOWN: usize = 40;

pub struct JsonCondition {
    /// As typed, for reasons.
    path: String,
    /// Keys or, in an array, indexes.
    steps: Vec<String>,
    /// `None` is anything but `null` and `false`.
    value: Option<String>,
}

/// What is so if the condition is met.
impl fmt::Display for JsonCondition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Some(value) => out.write_str(&self.statement(&words::excerpt(value.as_bytes()))),
            None => write!(out, "the JSON has {}", self.path),
        }
    }
}

impl JsonCondition {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            !text.trim().is_empty(),
            "it is empty (is a variable unset?)"
        );
        let (steps, rest) = parse_path(text.trim_start())?;
        let path = text[..text.len() - rest.len()].trim();
        ensure!(
            !path.is_empty(),
            "the path is empty (is a variable unset?); the whole body is '.'"
        );
        let value = rest.strip_prefix('=');
        ensure!(
            !path.ends_with(['!', '<', '>']),
            "the only comparison is PATH=VALUE"
        );
        Ok(Self {
            path: words::escape(path),
            steps,
            value: value.map(String::from),
        })
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        let values = self.value.as_ref().zip(other.value.as_ref());
        self.steps == other.steps && values.is_some_and(|(ours, theirs)| ours != theirs)
    }

    fn fault(&self, body: &RawValue) -> Option<String> {
        let Some(found) = self
            .steps
            .iter()
            .try_fold(body, |value, step| child(value, step))
        else {
            return Some(format!("the JSON has no {}", self.path));
        };
        let is_met = match &self.value {
            Some(wanted) => spellings(wanted).any(|wanted| equals(found, wanted)),
            None => !matches!(found.get(), "null" | "false"),
        };
        (!is_met).then(|| self.statement(&describe(found.get())))
    }

    /// It names the JSON, since a path such as `status` would read as the reply's status.
    fn statement(&self, value: &str) -> String {
        format!("the JSON field {} is {value}", self.path)
    }
}

/// A VALUE as it stands, and as someone means it who writes `a==b` or `a = b`.
fn spellings(value: &str) -> impl Iterator<Item = &str> {
    [value, value.strip_prefix('=').unwrap_or(value).trim()].into_iter()
}

/// The steps, and what follows them: nothing, or an `=` and the value.
fn parse_path(text: &str) -> Result<(Vec<String>, &str)> {
    let is_end = |rest: &str| rest.is_empty() || rest.starts_with('=');
    let after_root = text
        .strip_prefix('$')
        .filter(|rest| is_end(rest) || rest.starts_with(['.', '[']));
    let mut rest = after_root.unwrap_or(text);
    rest = rest.strip_prefix('.').unwrap_or(rest);
    let mut steps = Vec::new();
    while !is_end(rest) {
        let (step, after) = match rest.strip_prefix('[') {
            Some(inside) => parse_brackets(inside)?,
            None => {
                let (key, after) = rest.split_at(rest.find(['.', '[', '=']).unwrap_or(rest.len()));
                ensure!(!key.trim().is_empty(), "the path has an empty step");
                (key.trim(), after)
            }
        };
        steps.push(step.into());
        rest = after.strip_prefix('.').unwrap_or(after);
        ensure!(rest == after || !is_end(rest), "the path ends in a dot");
    }
    Ok((steps, rest))
}

/// `0]` or `"a.key"]`, and what follows it.
fn parse_brackets(inside: &str) -> Result<(&str, &str)> {
    let step = match inside.chars().next() {
        Some(quote @ ('"' | '\'')) => inside[1..].split_once(&format!("{quote}]")),
        _ => inside
            .split_once(']')
            .filter(|(index, _)| index.parse::<usize>().is_ok()),
    };
    step.context(r#"brackets hold an index or a quoted key, as in [0] or ["a.b"]"#)
}

/// What the first condition that `body` does not meet found instead.
pub fn fault(body: &[u8], conditions: &[JsonCondition]) -> Option<String> {
    let body = decode_document(body);
    let text = String::from_utf8_lossy(&body);
    match serde_json::from_str(&text) {
        Ok(value) => conditions
            .iter()
            .find_map(|condition| condition.fault(value)),
        Err(_) if text.trim().is_empty() => Some("the body is empty, not JSON".into()),
        Err(error) => Some(format!(
            "the body is not JSON (line {}, column {})",
            error.line(),
            error.column()
        )),
    }
}

fn child<'a>(parent: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    let mut reader = serde_json::Deserializer::from_str(parent.get());
    reader.deserialize_any(MemberPicker(step)).ok()?
}

/// Picks one member of an object or array.
struct MemberPicker<'a>(&'a str);

impl<'de> Visitor<'de> for MemberPicker<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        // Of a repeated key the last counts, as in jq.
        while let Some((key, value)) = members.next_entry::<String, _>()? {
            if key == self.0 {
                found = Some(value);
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let wanted = self.0.parse().ok();
        let mut found = None;
        let mut index = 0_usize;
        while let Some(item) = items.next_element()? {
            if Some(index) == wanted {
                found = Some(item);
            }
            index += 1;
        }
        Ok(found)
    }
}

fn equals(found: &RawValue, wanted: &str) -> bool {
    if found.get().len() > LARGEST_COMPARED {
        return false;
    }
    let is_the_text = serde_json::from_str(found.get()).is_ok_and(|text: String| text == wanted);
    is_the_text || serde_json::from_str(wanted).is_ok_and(|wanted| same(found, wanted))
}

/// A report must not hold the body, so only a scalar is shown.
fn describe(found: &str) -> String {
    match found.char_indices().nth(SHOWN) {
        _ if found.starts_with('{') => "an object".into(),
        _ if found.starts_with('[') => "an array".into(),
        Some((end, _)) => spell_out(&found[..end]) + "...",
        None => spell_out(found),
    }
}

/// A no-break space or a separate accent would look just like the VALUE that it differs from.
fn spell_out(text: &str) -> String {
    let spell = |c: char| match c {
        '\u{A0}' | '\u{202F}' | '\u{300}'..='\u{36F}' => format!(r"\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    words::escape(&text.chars().map(spell).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = r#"{"status": "DOWN", "db": {"status": "UP", "a.b=c": 1.0}, "n": 0, "no": false,
        "nil": null, "items": [{"ready": true}, [1, 2]], "0": "x=y", "$ref": "true", "big": 9007199254740993}"#;

    fn check(condition: &str) -> Option<String> {
        fault(BODY.as_bytes(), &[JsonCondition::parse(condition).unwrap()])
    }

    #[test]
    fn paths_go_by_any_usual_spelling() {
        for path in [
            "items.0.ready",
            ".items[0].ready",
            "$.items.[0]['ready']",
            "$['items'][0].ready",
            ".",
            "$",
        ] {
            assert_eq!(check(path), None, "{path}");
        }
    }

    #[test]
    fn a_string_is_compared_by_its_text_and_the_rest_as_json() {
        for met in [
            "db.status=UP",
            r#"db.status="UP""#,
            r#"db["a.b=c"]=1"#,
            "0=x=y",
            "$ref=true",
            "items.1=[1,2.0]",
            "nil=null",
            "no=false",
        ] {
            assert_eq!(check(met), None, "{met}");
        }
        for unmet in [
            "db.status=up",
            r#"n="0""#,
            "n=",
            "big=9007199254740992",
            "absent=null",
        ] {
            assert!(check(unmet).is_some(), "{unmet}");
        }
    }

    #[test]
    fn with_no_value_only_null_and_false_fail() {
        assert_eq!(check("n"), None);
        assert_eq!(check("no").unwrap(), "the JSON field no is false");
        assert_eq!(check("nil").unwrap(), "the JSON field nil is null");
    }

    #[test]
    fn the_reason_shows_a_scalar_only() {
        assert_eq!(
            check("status=UP").unwrap(),
            r#"the JSON field status is "DOWN""#
        );
        assert_eq!(check("db=UP").unwrap(), "the JSON field db is an object");
        assert_eq!(check("status.code").unwrap(), "the JSON has no status.code");
        assert_eq!(describe(&"é".repeat(99)), "é".repeat(SHOWN) + "...");
    }

    #[test]
    fn a_malformed_path_is_refused() {
        for text in ["", "=x", "a..b", "a.", "a[x]", "a[0", "a!=b"] {
            assert!(JsonCondition::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_body_from_windows_is_read() {
        let conditions = [JsonCondition::parse("a=é").unwrap()];
        let text = "\u{FEFF}{\"a\": \"é\"}\r\n";
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for body in [text.as_bytes(), &wide, &wide[2..]] {
            assert_eq!(fault(body, &conditions), None);
        }
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let body = "[".repeat(1 << 20) + &"]".repeat(1 << 20);
        assert!(fault(body.as_bytes(), &[JsonCondition::parse("0.0=1").unwrap()]).is_some());
    }
}
