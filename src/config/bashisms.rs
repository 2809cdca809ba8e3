//! Warns of a script that is written for bash, when dash is going to run it.
//!
//! dash takes some of bash's syntax for something else, and says nothing: to it, `false &>/dev/null`
//! succeeds. This is no parser of scripts. It looks for what is common, outside of quotes and comments.

use std::ffi::{OsStr, OsString};

use crate::cli::CommandLine;
use crate::sys::shell;

/// Each text, and how a warning shows it. A warning quotes nothing of the script, which may hold a secret.
const TEXTS: [(&str, &str); 11] = [
    ("&>", "&>"),
    ("|&", "|&"),
    ("<<<", "<<<"),
    ("<(", "<(...)"),
    (">(", ">(...)"),
    ("=(", "an array"),
    ("$'", "$'...'"),
    ("dev/tcp/", "a redirection to /dev/tcp"),
    ("$RANDOM", "$RANDOM"),
    ("$SECONDS", "$SECONDS"),
    ("$PIPESTATUS", "$PIPESTATUS"),
];
const COMMANDS: [&str; 11] = [
    "[[",
    "declare",
    "function",
    "let",
    "mapfile",
    "popd",
    "pushd",
    "readarray",
    "shopt",
    "source",
    "typeset",
];
/// Words that a command's name may follow.
const KEYWORDS: [&str; 9] = [
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];

/// One for each option that has such a script.
pub(super) fn warnings(line: &CommandLine) -> Vec<String> {
    const WRAP: &str = "for bash, write bash -c '...' as the script";
    let groups = || line.groups.iter();
    let checks = groups().flat_map(|group| &group.checks.scripts.shell);
    let starts = groups().flat_map(|group| &group.services.start);
    let teardowns = groups().flat_map(|group| &group.services.teardown);
    let warnings = [
        warning("-c", checks, "for bash, use --bash SCRIPT"),
        warning("--start", starts, WRAP),
        warning("--teardown", teardowns, WRAP),
        warning("--on-retry", line.run.on_retry.iter(), WRAP),
    ];
    warnings.into_iter().flatten().collect()
}

fn warning<'a>(
    flag: &str,
    mut scripts: impl Iterator<Item = &'a OsString>,
    advice: &str,
) -> Option<String> {
    let bashism = scripts.find_map(|script| find(&script.to_string_lossy()))?;
    is_shell_dash().then(|| {
        format!("the script of {flag} has {bashism}, but sh is dash here, which may misread or refuse that; {advice}")
    })
}

fn is_shell_dash() -> bool {
    let program = std::fs::canonicalize(&shell(OsStr::new(""))[0]);
    program.is_ok_and(|path| path.ends_with("dash"))
}

fn find(script: &str) -> Option<&'static str> {
    let code = without_text(script);
    let text = TEXTS.iter().find(|(text, _)| contains_whole(&code, text));
    let mut commands = code.split([';', '&', '|', '\n', '(', ')', '`']);
    text.map(|(_, shown)| *shown)
        .or_else(|| commands.find_map(in_command))
        .or_else(|| code.split("${").skip(1).find_map(in_expansion))
        .or_else(|| {
            code.split('{')
                .skip(1)
                .any(is_range)
                .then_some("a range in braces")
        })
        .or_else(|| has_arithmetic_command(&code).then_some("((...))"))
}

/// `$RANDOM_PORT` does not contain `$RANDOM`.
fn contains_whole(code: &str, text: &str) -> bool {
    let mut rests = code.split(text).skip(1);
    rests.any(|rest| !text.ends_with(is_in_name) || !rest.starts_with(is_in_name))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// `command` ends at any bracket, so it may be only the end of a test that has a `$(...)`.
fn in_command(command: &str) -> Option<&'static str> {
    let words = command.split_whitespace();
    let words: Vec<&str> = words.skip_while(|word| KEYWORDS.contains(word)).collect();
    match words[..] {
        ["set", ..] if words.contains(&"pipefail") => Some("pipefail"),
        ["[" | "test", ..] | [.., "]"] if words.contains(&"==") => Some("== in a test"),
        // A word that stands alone may be a pattern of `case`.
        [name, _, ..] => COMMANDS.into_iter().find(|command| *command == name),
        _ => None,
    }
}

/// `inside` follows a `${`.
fn in_expansion(inside: &str) -> Option<&'static str> {
    match inside
        .trim_start_matches('#')
        .trim_start_matches(is_in_name)
        .as_bytes()
    {
        [b'[', ..] => Some("an array"),
        [b'!', next, ..] if *next != b'}' => Some("${!name}"),
        [b'/', ..] => Some("${name/old/new}"),
        [b'^' | b',', ..] => Some("a change of case in ${...}"),
        [b':', b'0'..=b'9', ..] => Some("${name:offset}"),
        _ => None,
    }
}

/// `inside` follows a `{`, as in `{1..5}`.
fn is_range(inside: &str) -> bool {
    let ends = inside
        .split_once('}')
        .and_then(|(range, _)| range.split_once(".."));
    ends.is_some_and(|(first, last)| first.parse::<i64>().is_ok() && last.parse::<i64>().is_ok())
}

/// Any shell has `$((...))`, inside which more brackets may open.
fn has_arithmetic_command(code: &str) -> bool {
    code.split(';').any(|command| {
        let before = command.split_once("((").map(|(before, _)| before);
        before.is_some_and(|before| !before.ends_with('$') && command.contains("))"))
    }) || code.contains("for ((")
}

/// The script without what is only text to the shell: comments, escaped characters, and the inside of
/// quotes, but for the expansions in double ones. It ends where a here-document begins.
fn without_text(script: &str) -> String {
    let mut code = String::new();
    // The double quotes and the brackets that are open, innermost last.
    let mut open = Vec::new();
    let mut rest = script;
    while let Some(letter) = rest.chars().next() {
        let is_quoted = open.last() == Some(&'"');
        rest = &rest[letter.len_utf8()..];
        match letter {
            '\\' => {
                rest = rest.strip_prefix(|_| true).unwrap_or(rest);
                code.push('_');
            }
            '"' => {
                if is_quoted {
                    open.pop();
                } else {
                    open.push('"');
                }
                code.push('"');
            }
            '$' if is_quoted => {
                let length = match rest.chars().next() {
                    Some('(') => {
                        open.push('(');
                        Some(1)
                    }
                    Some('{') => rest.find('}'),
                    _ => rest.find(|letter| !is_in_name(letter)),
                };
                let (expansion, after) = rest.split_at(length.unwrap_or(0));
                code.extend(["$", expansion, if expansion == "(" { "" } else { " " }]);
                rest = after;
            }
            _ if is_quoted => {}
            '\'' => {
                rest = rest.split_once('\'').map_or("", |(_, after)| after);
                code.push_str("''");
            }
            '#' if code.is_empty() || code.ends_with([' ', '\t', '\n', ';']) => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            }
            '<' if rest.starts_with("<<") => return code + "<<<",
            '<' if rest.starts_with('<') => break,
            '(' => {
                open.push('(');
                code.push('(');
            }
            ')' => {
                open.pop();
                code.push(')');
            }
            _ => code.push(letter),
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_only_bash_understands_is_found() {
        for (script, expected) in [
            ("false &>/dev/null", "&>"),
            ("make |& tee log", "|&"),
            ("set -euo pipefail; a | b", "pipefail"),
            ("if ! [[ -f x ]]; then exit 1; fi", "[["),
            (r#"[ "$(cat "a b")" == up ]"#, "== in a test"),
            ("hosts=(a b)", "an array"),
            (r#"ping "${hosts[0]}""#, "an array"),
            (r#"echo "${a//x/y}""#, "${name/old/new}"),
            ("echo ${sha:0:7}", "${name:offset}"),
            ("grep up <<<$reply", "<<<"),
            ("diff <(a) b", "<(...)"),
            ("# it's needed\nsource .env", "source"),
            (r#"echo "$(source .env)""#, "source"),
            ("echo >/dev/tcp/db/5432", "a redirection to /dev/tcp"),
            ("sleep $((RANDOM_PORT + $RANDOM))", "$RANDOM"),
            ("for i in {1..5}; do a; done", "a range in braces"),
            ("((tries++))", "((...))"),
            ("for ((i=0; i<3; i++)); do a; done", "((...))"),
        ] {
            assert_eq!(find(script), Some(expected), "{script}");
        }
    }

    #[test]
    fn what_any_shell_understands_is_not() {
        for script in [
            "a >/dev/null 2>&1 && b || c &",
            "bash -c '[[ -f x ]] &>/dev/null'",
            r#"ssh host "source .env; a &>log""#,
            r#"echo "$(echo "a &> b")" \&\>"#,
            r#"grep "up$" 'log' && grep ^[[:alpha:]] log"#,
            "echo source pipefail == [[ x",
            "a # b &>c",
            "python3 - <<EOF\nx=([1])\nEOF",
            "echo $((1 + ((2)))) $RANDOM_PORT ${a:-0} ${#a} ${a%/*} ${a##*/} $# ${!}",
            "case $1 in a) b;; source) c;; esac",
            "((a; b) | c)",
            "git log HEAD@{1}..HEAD@{0}",
        ] {
            assert_eq!(find(script), None, "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nothing_in_single_quotes_is_found_and_no_script_panics(text in r#"["$\\(){}<>&|#;= \né\[a1]{0,20}"#) {
            prop_assert_eq!(find(&format!("echo '{text}'")), None);
            find(&text);
        }
    }
}
