//! The table of options in each shell's completion script. The rest of each script is written by hand.
//!
//! clap's own generator knows nothing of a command that wraps another.

use std::collections::BTreeMap;

use clap::{Arg, CommandFactory, ValueHint};
use smartdelay::cli::Args;
use smartdelay::cli::help::TOPICS;

/// What can be offered for an option's value.
#[derive(Clone, PartialEq)]
enum Value {
    /// Nothing.
    Text,
    File,
    /// The name of a program, with which a script begins.
    Script,
    OneOf(Vec<String>),
    /// Any number of names of detached services.
    Services,
    /// The rest of the line.
    Command,
}

impl Value {
    fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self::OneOf(words.into_iter().map(Into::into).collect())
    }

    fn of(option: &Arg, name: &str) -> Self {
        let fixed = option.get_possible_values();
        if !fixed.is_empty() {
            return Self::one_of(fixed.iter().map(|value| value.get_name()));
        }
        match (option.get_id().as_str(), name) {
            ("stop" | "status" | "logs", _) => Self::Services,
            ("max_attempts", _) => Self::one_of(["unlimited"]),
            ("fib_start", _) => Self::one_of(["random"]),
            ("http_method", _) => Self::one_of("GET HEAD POST PUT PATCH DELETE OPTIONS".split(' ')),
            (_, "SIG") => Self::one_of("HUP INT QUIT TERM KILL USR1 USR2".split(' ')),
            (_, "COMMAND") => Self::Command,
            (_, "SCRIPT") => Self::Script,
            // The hint of --log is for its PATH.
            (_, "REGEX") => Self::Text,
            _ => match option.get_value_hint() {
                ValueHint::AnyPath | ValueHint::FilePath => Self::File,
                _ => Self::Text,
            },
        }
    }

    /// The word by which the scripts know it. A list has a comma before each of its words.
    fn code(&self) -> String {
        match self {
            Self::Text => "text".into(),
            Self::File => "file".into(),
            Self::Script => "script".into(),
            Self::OneOf(words) => format!(",{}", words.join(",")),
            Self::Services => "services".into(),
            Self::Command => "command".into(),
        }
    }
}

struct Entry {
    /// With their dashes.
    spellings: Vec<String>,
    /// The first sentence of its help.
    summary: String,
    /// Those that follow it as words of their own, each with its name.
    values: Vec<(String, Value)>,
    /// Whether it may stand with no value.
    is_complete_alone: bool,
}

impl Entry {
    fn new(option: &Arg) -> Self {
        let short = option.get_short().map(|letter| format!("-{letter}"));
        let long = option.get_long().map(|name| format!("--{name}"));
        let help = option.get_help().unwrap().to_string();
        let summary = help.split(". ").next().unwrap().split(" [").next().unwrap();
        let values = if ["help", "summary"].contains(&option.get_id().as_str()) {
            let topics = Value::one_of(TOPICS.iter().map(|topic| topic.name));
            vec![("TOPIC".into(), topics)]
        } else if option.is_require_equals_set() || !option.get_action().takes_values() {
            Vec::new()
        } else {
            let names = option.get_value_names().unwrap().iter();
            let named_value = |name: &str| (name.into(), Value::of(option, name));
            names.map(|name| named_value(name)).collect()
        };
        Self {
            spellings: short.into_iter().chain(long).collect(),
            summary: summary.into(),
            values,
            is_complete_alone: option.get_num_args().unwrap().min_values() == 0,
        }
    }

    fn codes(&self) -> Vec<String> {
        self.values.iter().map(|(_, value)| value.code()).collect()
    }
}

fn entries() -> Vec<Entry> {
    let mut command = Args::command();
    command.build();
    let options = command.get_arguments();
    let public = options.filter(|option| !option.is_hide_set() && !option.is_positional());
    public.map(Entry::new).collect()
}

/// The options that take values, and `--`, under the codes of those values.
fn spellings_by_values() -> BTreeMap<String, Vec<String>> {
    let mut groups = BTreeMap::from([(Value::Command.code(), vec!["--".to_owned()])]);
    for entry in entries().iter().filter(|entry| !entry.values.is_empty()) {
        let group = groups.entry(entry.codes().join(" ")).or_default();
        group.extend(entry.spellings.clone());
    }
    groups
}

pub fn bash() -> Vec<String> {
    let spellings: Vec<_> = entries()
        .into_iter()
        .flat_map(|entry| entry.spellings)
        .collect();
    let mut lines = vec!["_smartdelay_options='".to_owned()];
    lines.extend(
        spellings
            .chunks(8)
            .map(|chunk| format!("    {}", chunk.join(" "))),
    );
    lines.extend(["'", "_smartdelay_values_of() {", "    case $1 in"].map(Into::into));
    for (codes, spellings) in spellings_by_values() {
        lines.push(format!(
            "        {}) awaited='{codes}' ;;",
            spellings.join(" | ")
        ));
    }
    lines.extend(["        *) awaited= ;;", "    esac", "}"].map(Into::into));
    lines
}

pub fn zsh() -> Vec<String> {
    let mut lines = Vec::new();
    for entry in entries() {
        let value_spec = |(name, value): &(String, Value)| {
            let name = name.replace(':', r"\:");
            match value {
                Value::Text => format!(":{name}: "),
                Value::File => format!(":{name}:_files"),
                Value::Script => format!(":{name}:_cmdstring"),
                Value::OneOf(words) => format!(":{name}:({})", words.join(" ")),
                Value::Services => format!(":*:{name}:_smartdelay_services"),
                Value::Command => format!(":*::{name}:_smartdelay_command"),
            }
        };
        let values: String = entry.values.iter().map(value_spec).collect();
        let summary = entry.summary.replace('[', r"\[").replace(']', r"\]");
        let takes_rest = entry.codes() == [Value::Command.code()];
        for spelling in &entry.spellings {
            // How a value may be joined to it.
            let joint = match spelling.starts_with("--") {
                _ if entry.is_complete_alone || takes_rest => "",
                true => "=",
                false => "+",
            };
            // Any option may be given again, if only in another group.
            let spec = format!("*{spelling}{joint}[{summary}]{values}");
            lines.push(format!("'{}'", spec.replace('\'', r"'\''")));
        }
    }
    lines
}

pub fn fish() -> Vec<String> {
    let mut lines =
        Vec::from(["function __smartdelay_values_of", "    switch $argv[1]"].map(String::from));
    for (codes, spellings) in spellings_by_values() {
        lines.push(format!("        case '{}'", spellings.join("' '")));
        lines.push(format!(r"            printf '%s\n' {codes}"));
    }
    lines.extend(["    end", "end"].map(Into::into));
    for entry in entries() {
        let mut line = "complete -c smartdelay -n __smartdelay_is_before_command".to_owned();
        for spelling in &entry.spellings {
            line += &match spelling.strip_prefix("--") {
                Some(long) => format!(" -l {long}"),
                None => format!(" -s {}", &spelling[1..]),
            };
        }
        let required = entry.values.first().filter(|_| !entry.is_complete_alone);
        match required.map(|(_, value)| value) {
            Some(Value::Text) => line += " -x",
            Some(Value::File) => line += " -rF",
            Some(Value::Script) => line += " -xa '(__fish_complete_command)'",
            Some(Value::OneOf(words)) => line += &format!(" -xa '{}'", words.join(" ")),
            Some(Value::Services | Value::Command) | None => {}
        }
        let summary = entry.summary.replace('\\', r"\\").replace('\'', r"\'");
        lines.push(format!("{line} -d '{summary}'"));
    }
    lines
}

pub fn powershell() -> Vec<String> {
    let quote = |text: &String| format!("'{}'", text.replace('\'', "''"));
    let list = |items: &[String]| items.iter().map(quote).collect::<Vec<_>>().join(", ");
    let line = |entry: &Entry| {
        format!(
            "@{{ Names = @({}); Values = @({}); Help = {} }}",
            list(&entry.spellings),
            list(&entry.codes()),
            quote(&entry.summary)
        )
    };
    entries().iter().map(line).collect()
}
