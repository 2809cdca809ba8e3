//! The completions and the man page are generated from the options, committed, and built into the binary.
//!
//! After changing an option, run `UPDATE_GENERATED=1 cargo test --test generated`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::roff::{Roff, bold, roman};
use smartdelay::cli::{Args, help};

fn assert_current(path: &str, fresh: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&file, fresh).unwrap();
    }
    let committed = std::fs::read_to_string(file).unwrap();
    assert!(
        committed == fresh,
        "{path} has drifted; run UPDATE_GENERATED=1 cargo test --test generated"
    );
}

fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "smartdelay", &mut script);
    String::from_utf8(script).unwrap()
}

#[test]
fn completions_are_current() {
    assert_current("completions/smartdelay.bash", &completions(Shell::Bash));
    assert_current("completions/_smartdelay", &completions(Shell::Zsh));
    assert_current("completions/smartdelay.fish", &completions(Shell::Fish));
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
