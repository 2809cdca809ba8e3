//! The manual's links lead somewhere, and its reference keeps up with the options.
//!
//! Its examples are run by `tests/cli/recipes`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use regex_automata::meta::Regex;
use smartdelay::cli::Args;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const REFERENCE: &str = include_str!("../docs/reference.md");

/// Those in docs/.
fn pages() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

fn readme() -> PathBuf {
    Path::new(ROOT).join("README.md")
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// The first group of each match.
fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    let regex = Regex::new(pattern).unwrap();
    let groups = regex.captures_iter(text).map(|found| found.get_group(1));
    groups.map(|span| text[span.unwrap()].into()).collect()
}

/// Those within the repository.
fn links(page: &Path) -> BTreeSet<String> {
    captured(r"\]\(([^):\s]+)\)", &prose(page))
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let anchor = |heading: String| {
        let mut anchor = heading.to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        anchor
    };
    let headings = captured(r"(?m)^#+ (.+)$", &prose(page));
    headings.into_iter().map(anchor).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor))
}

fn options() -> BTreeSet<String> {
    let mut options = BTreeSet::new();
    for option in Args::command().get_arguments() {
        if !option.is_hide_set() {
            options.extend(option.get_long().map(|long| format!("--{long}")));
            options.extend(option.get_short().map(|short| format!("-{short}")));
        }
    }
    options
}

/// The options that begin a piece of code in the reference.
fn options_in_the_reference() -> BTreeSet<String> {
    captured(r"`(-[a-zA-Z]|--[a-z-]*[a-z])[` =]", REFERENCE)
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages()
        .into_iter()
        .chain([readme(), Path::new(ROOT).join("examples/stack/README.md")])
    {
        for link in links(&page) {
            if !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let links = links(&readme());
    for page in pages() {
        let link = page
            .strip_prefix(ROOT)
            .unwrap()
            .to_str()
            .unwrap()
            .replace('\\', "/");
        assert!(links.contains(&link), "the README has no link to {link}");
    }
}

#[test]
fn the_reference_has_every_option() {
    let missing = &options() - &options_in_the_reference();
    assert!(missing.is_empty(), "docs/reference.md lacks {missing:?}");
}

#[test]
fn the_reference_names_only_real_options() {
    let mut unknown = &options_in_the_reference() - &options();
    // It is the example of another tool's option.
    unknown.remove("--retries");
    assert!(unknown.is_empty(), "docs/reference.md names {unknown:?}");
}
