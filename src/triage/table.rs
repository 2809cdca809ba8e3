//! Reads `rules.txt`. The file is part of the binary, so a mistake in it is a panic that any test finds.

use std::sync::{LazyLock, OnceLock};

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::model::Verdict;

pub(super) static TABLE: LazyLock<Vec<Section>> =
    LazyLock::new(|| parse(include_str!("rules.txt")));

/// What a line or a status says of the failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sign {
    pub verdict: Verdict,
    /// In our words. Empty if the verdict is unknown.
    pub cause: &'static str,
    /// A server in trouble leads to the same line.
    pub may_follow_trouble: bool,
}

/// What the rules under a heading find. `rules.txt` explains each.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Heading {
    Sign(Sign),
    Ignored,
    Warning,
    Retrying,
    Doubt,
    Epilogue,
    Failure,
    OwnOutput,
    EndsWith(Vec<u32>),
    StatusOfStep,
    HttpStatus,
    Delay,
    Margin,
}

#[derive(Debug)]
pub(super) enum Rule {
    Regex(&'static str),
    /// A regex for the three digits.
    Http(&'static str),
    Exit {
        program: &'static str,
        statuses: Vec<u32>,
    },
    Programs(&'static str),
}

pub(super) struct Section {
    pub heading: Heading,
    pub rules: Vec<Rule>,
    regex: OnceLock<Regex>,
}

impl Section {
    /// The one that has `heading`.
    pub fn of(heading: &Heading) -> &'static Self {
        let found = TABLE.iter().find(|section| section.heading == *heading);
        found.expect("rules.txt has every heading")
    }

    /// Matches what any of its rules does. It is compiled when it is first needed.
    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let patterns: Vec<String> = self.rules.iter().filter_map(Rule::pattern).collect();
            compile(&patterns.join("|"))
        })
    }
}

impl Rule {
    /// `None` if it is not about the output.
    pub fn pattern(&self) -> Option<String> {
        match self {
            Self::Regex(pattern) => Some((*pattern).into()),
            Self::Http(digits) => {
                let forms = Section::of(&Heading::HttpStatus).rules.iter();
                let forms: Vec<String> = forms.filter_map(Self::pattern).collect();
                Some(forms.join("|").replace("NNN", &format!("({digits})")))
            }
            Self::Exit { .. } | Self::Programs(_) => None,
        }
    }

    /// Whether it is about this program, or about its ending with this status.
    pub fn names(&self, name: &str, status: u32) -> bool {
        match self {
            Self::Exit { program, statuses } => {
                [name, "*"].contains(program) && statuses.contains(&status)
            }
            Self::Programs(programs) => programs.split(' ').any(|program| program == name),
            Self::Regex(_) | Self::Http(_) => false,
        }
    }
}

pub(super) fn compile(pattern: &str) -> Regex {
    // Classes of ASCII alone compile many times faster, and every sign is ASCII.
    let syntax = syntax::Config::new()
        .case_insensitive(true)
        .multi_line(true)
        .unicode(false)
        .utf8(false);
    // Finding literals to search for takes longer than to search our short text without them.
    let engines = Regex::config().auto_prefilter(false).utf8_empty(false);
    let built = Regex::builder()
        .syntax(syntax)
        .configure(engines)
        .build(pattern);
    built.unwrap_or_else(|error| panic!("rules.txt: {pattern}: {error:?}"))
}

fn parse(text: &'static str) -> Vec<Section> {
    let mut sections = Vec::new();
    let is_comment = |line: &str| line.is_empty() || line.starts_with("# ") || line == "#";
    for line in text.lines().filter(|line| !is_comment(line)) {
        match line
            .strip_prefix('[')
            .and_then(|line| line.strip_suffix(']'))
        {
            Some(title) => sections.push(Section {
                heading: heading(title),
                rules: Vec::new(),
                regex: OnceLock::new(),
            }),
            None => {
                let section = sections.last_mut().expect("a heading comes first");
                section.rules.push(rule(line));
            }
        }
    }
    sections
}

fn heading(title: &'static str) -> Heading {
    let (kind, cause) = title.split_once(": ").unwrap_or((title, ""));
    let sign = |verdict, may_follow_trouble| {
        Heading::Sign(Sign {
            verdict,
            cause,
            may_follow_trouble,
        })
    };
    match kind {
        "transient" => sign(Verdict::Transient, false),
        "permanent" => sign(Verdict::Permanent, false),
        "unknown" => sign(Verdict::Unknown, false),
        "permanent after no trouble" => sign(Verdict::Permanent, true),
        "unknown after no trouble" => sign(Verdict::Unknown, true),
        "ignored" => Heading::Ignored,
        "warning" => Heading::Warning,
        "retrying" => Heading::Retrying,
        "doubt" => Heading::Doubt,
        "epilogue" => Heading::Epilogue,
        "failure" => Heading::Failure,
        "own output" => Heading::OwnOutput,
        "status of a step" => Heading::StatusOfStep,
        "HTTP status" => Heading::HttpStatus,
        "delay" => Heading::Delay,
        "margin" => Heading::Margin,
        _ => match kind.strip_prefix("ends with ") {
            Some(list) => Heading::EndsWith(statuses(list)),
            None => panic!("rules.txt: no such heading: [{title}]"),
        },
    }
}

fn rule(line: &'static str) -> Rule {
    match line.split_once(' ') {
        Some(("HTTP", digits)) => Rule::Http(digits),
        Some(("PROGRAM", names)) => Rule::Programs(names),
        Some(("EXIT", rest)) => {
            let (program, list) = rest.split_once(' ').expect("EXIT PROGRAM STATUSES");
            let statuses = statuses(list);
            Rule::Exit { program, statuses }
        }
        _ => Rule::Regex(line),
    }
}

fn statuses(list: &str) -> Vec<u32> {
    let parsed: Result<_, _> = list.split(',').map(str::parse).collect();
    parsed.unwrap_or_else(|_| panic!("rules.txt: '{list}' is no list of statuses"))
}
