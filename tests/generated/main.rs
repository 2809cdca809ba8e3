//! The man page and the tables in the completions are generated from the options, committed, and built into the binary.
//!
//! After changing an option, run `UPDATE_GENERATED=1 cargo test --test generated`.

mod completions;

use std::path::Path;

use clap::CommandFactory;
use clap_mangen::roff::{Roff, bold, roman};
use smartdelay::cli::{Args, help};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn assert_current(path: &str, fresh: &str) {
    let file = Path::new(ROOT).join(path);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&file, fresh).unwrap();
    }
    let committed = std::fs::read_to_string(file).unwrap();
    assert!(
        committed == fresh,
        "{path} has drifted; run UPDATE_GENERATED=1 cargo test --test generated"
    );
}

/// Puts `table` between the script's two marks, indented as they are.
fn assert_table_is_current(script: &str, table: &[String]) {
    const BEGIN: &str = "# BEGIN the table that is generated from the options\n";
    const END: &str = "# END of the table\n";
    let path = format!("completions/{script}");
    let committed = std::fs::read_to_string(Path::new(ROOT).join(&path)).unwrap();
    let (before, rest) = committed.split_once(BEGIN).unwrap();
    let (_, after) = rest.split_once(END).unwrap();
    let indent = before.rsplit('\n').next().unwrap();
    let mut fresh = format!("{before}{BEGIN}");
    fresh.extend(table.iter().map(|line| format!("{indent}{line}\n")));
    assert_current(&path, &format!("{fresh}{indent}{END}{after}"));
}

#[test]
fn completions_are_current() {
    assert_table_is_current("smartdelay.bash", &completions::bash());
    assert_table_is_current("_smartdelay", &completions::zsh());
    assert_table_is_current("smartdelay.fish", &completions::fish());
    assert_table_is_current("smartdelay.ps1", &completions::powershell());
}

#[test]
fn the_man_page_is_current() {
    let (man, mut page) = (clap_mangen::Man::new(Args::command()), Vec::new());
    man.render_title(&mut page).unwrap();
    man.render_name_section(&mut page).unwrap();
    // The generated synopsis would list every option.
    let mut synopsis = Roff::new();
    synopsis.control("SH", ["SYNOPSIS"]).control("nf", []);
    for line in help::USAGE.lines() {
        synopsis.text([
            bold("smartdelay"),
            roman(line.trim().trim_start_matches("smartdelay")),
        ]);
    }
    synopsis.control("fi", []).to_writer(&mut page).unwrap();
    man.render_description_section(&mut page).unwrap();
    man.render_options_section(&mut page).unwrap();
    let mut rest = Roff::new();
    for (heading, terms) in help::SECTIONS {
        rest.control("SH", [&*heading.to_uppercase()]);
        for (term, meaning) in terms {
            rest.control("TP", [])
                .text([bold(*term)])
                .text([roman(*meaning)]);
        }
    }
    rest.to_writer(&mut page).unwrap();
    assert_current("man/smartdelay.1", &String::from_utf8(page).unwrap());
}

#[test]
fn the_options_are_consistent() {
    Args::command().debug_assert();
}
