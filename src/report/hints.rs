//! Hints at the end of a run, mostly for paths that were probably meant as something else.

use std::path::Path;

use super::Summary;
use crate::model::{CheckStatus, MOST_CHECKS_NAMED, Outcome, Reason, words};

pub const ABOUT_DEFAULT_LIMIT: &str =
    "that was the default limit; to outlast a longer outage, give a time, as in --retry-for 5m";

const PATH_KINDS: [&str; 5] = ["file", "glob", "gone", "log", "unix"];

pub(super) fn about_paths(summary: &Summary) -> Vec<String> {
    let has_succeeded = summary.outcome == Outcome::Success;
    let has_decided = |check: &&CheckStatus| check.passes() == has_succeeded;
    let checks = summary.checks.iter().filter(has_decided);
    let hint = |check: &CheckStatus| {
        let advice = advice(check.spec.kind, &check.spec.target)?;
        Some(format!("{}: {advice}", check.spec))
    };
    let suspects = checks.filter(|check| may_have_found_nothing(check));
    suspects.filter_map(hint).take(MOST_CHECKS_NAMED).collect()
}

/// For a run that has failed, and that `path` may never have woken.
pub fn about_wake_on(path: &Path) -> Option<String> {
    let path = words::path(path);
    Some(format!("--wake-on {path}: {}", advice("wake-on", &path)?))
}

/// A path that is misspelled makes `--gone` and an inverted check pass, and the others fail.
fn may_have_found_nothing(check: &CheckStatus) -> bool {
    let wants_nothing = (check.spec.kind == "gone") != check.spec.inverted;
    let was_tried = !matches!(check.failure, Some(Reason::NotTried | Reason::NotStable));
    PATH_KINDS.contains(&check.spec.kind) && was_tried && check.passes() == wants_nothing
}

/// `path` is as messages show it.
fn advice(kind: &str, path: &str) -> Option<&'static str> {
    let has_wildcard = words::has_wildcard(path);
    Some(match kind {
        _ if words::is_address(path) => "this is read as a path; for a URL or HOST:PORT, use --for",
        _ if path.starts_with("~/") => "the shell has not expanded ~; write \"$HOME\" in its place",
        _ if has_variable(path) => "the shell has not expanded the variable; use double quotes",
        _ if path.ends_with(r"\r") => {
            "the path ends in a carriage return; is the script saved with CRLF?"
        }
        _ if path.trim() != path => "the path begins or ends with a space",
        "glob" if has_braces(path) => {
            "there is no {a,b}; give a --glob for each, with --any if one is enough"
        }
        "file" if has_wildcard => "--file takes no wildcards; use --glob",
        "gone" if has_wildcard => "--gone takes no wildcards; use --invert --glob",
        "log" | "unix" if has_wildcard => "wildcards are not expanded here; name the one file",
        "wake-on" if has_wildcard => "wildcards are not expanded here; name the folder",
        _ if has_braces(path) => "{a,b} is not expanded; give the option once for each path",
        _ => return None,
    })
}

fn has_variable(path: &str) -> bool {
    let name = path.strip_prefix('$');
    path.contains("${") || name.is_some_and(|name| name.starts_with(char::is_uppercase))
}

fn has_braces(path: &str) -> bool {
    let after_opening = path.split('{').skip(1);
    let mut insides = after_opening.filter_map(|rest| Some(rest.split_once('}')?.0));
    insides.any(|inside| inside.contains(',') || inside.contains(".."))
}
