//! The shape of `src/`: folders import one way only, and nothing of Unix shows outside `sys/unix/`.

use std::fs;
use std::path::Path;

/// A folder may import only from the lines below its own.
const LAYERS: [&[&str]; 9] = [
    &["driver", "action"],
    &["config"],
    &["cli"],
    &["detached"],
    &["engine", "report", "check"],
    &["process", "net", "values", "triage"],
    &["output"],
    &["schedule", "text", "sys"],
    &["model"],
];

/// Each source file's top folder, path and code, without comments.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = glob::glob(&format!("{}/*/**/*.rs", root.display())).unwrap();
    let read = |file: std::path::PathBuf| {
        let path = file
            .strip_prefix(&root)
            .unwrap()
            .display()
            .to_string()
            .replace('\\', "/");
        let text = fs::read_to_string(&file).unwrap();
        let code: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim().starts_with("//"))
            .collect();
        (
            path.split('/').next().unwrap().into(),
            path,
            code.join("\n"),
        )
    };
    let sources: Vec<_> = files.map(Result::unwrap).map(read).collect();
    assert!(sources.len() > 50, "the sources were not found");
    sources
}

fn layer(folder: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&folder));
    found.unwrap_or_else(|| panic!("'{folder}' is in no layer"))
}

/// The files in the `folders` that hold one of the `words`, with that word.
fn uses(folders: impl Fn(&str) -> bool, words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (_, path, code) in sources().iter().filter(|(folder, ..)| folders(folder)) {
        let used = words.iter().filter(|word| code.contains(**word));
        found.extend(used.map(|word| format!("{path}: {word}")));
    }
    found
}

#[test]
fn a_folder_imports_only_from_those_below_it() {
    for (folder, path, code) in sources() {
        for rest in code.split("crate::").skip(1) {
            let mut words = rest.split(|c: char| !c.is_alphanumeric() && c != '_');
            let imported = words.next().unwrap();
            let is_allowed = imported == folder || layer(imported) > layer(&folder);
            assert!(is_allowed, "{path} imports {imported}");
        }
    }
}

#[test]
fn no_file_reaches_another_folder_through_super() {
    for (_, path, code) in sources() {
        let depth = path.matches('/').count() + usize::from(!path.ends_with("mod.rs"));
        let outside_tests = code.split("mod tests").next().unwrap();
        assert!(!outside_tests.contains(&"super::".repeat(depth)), "{path}");
    }
}

#[test]
fn nothing_of_one_system_is_outside_its_folder() {
    let particular = [
        "windows_sys",
        "cfg(unix",
        "cfg(windows",
        "cfg!(unix",
        "cfg!(windows",
        "std::os::",
        " nix::",
        "(nix::",
        "libc::",
        "target_os",
        "\"/dev/",
        "\"/proc",
        "\"/bin/",
    ];
    let mut found = uses(|_| true, &particular);
    found.retain(|place| {
        let places = ["sys/unix/", "sys/windows/", "sys/mod.rs"];
        !places.iter().any(|allowed| place.starts_with(allowed))
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_engine_and_the_schedules_have_no_clock_and_do_no_io() {
    let impure = [
        "Instant",
        "SystemTime",
        "std::fs",
        "std::io",
        "std::net",
        "std::env",
        "std::thread",
        "crate::sys",
    ];
    assert_eq!(
        uses(|folder| ["engine", "schedule"].contains(&folder), &impure),
        [""; 0]
    );
}

#[test]
fn the_parser_and_its_matches_stay_in_cli() {
    let parsing = [
        "ArgMatches",
        "_arg_matches",
        "get_matches",
        "augment_args",
        "clap::Command",
        "clap::Parser",
        "clap::parser",
    ];
    assert_eq!(uses(|folder| folder != "cli", &parsing), [""; 0]);
}

#[test]
fn only_folders_that_declare_options_or_their_values_know_of_clap() {
    let declaring = ["cli", "check", "values", "process"];
    let others = |folder: &str| !declaring.contains(&folder);
    assert_eq!(uses(others, &["clap"]), [""; 0]);
}
