//! Runs the examples of the manual, taking their text from its pages.
//!
//! Only the addresses are changed, to ports that the test holds.

mod ci;
#[cfg(feature = "protocols")]
mod database;
mod page;
pub mod project;
mod scripts;
mod translations;
mod unattended;

/// A recipe that no test names could go wrong unnoticed.
#[test]
fn every_recipe_is_named_by_a_test() {
    let tests = [
        include_str!("ci.rs"),
        include_str!("database.rs"),
        include_str!("scripts.rs"),
        include_str!("translations.rs"),
        include_str!("unattended.rs"),
    ]
    .concat();
    let lines = page::RECIPES.lines();
    for heading in lines.filter_map(|line| line.strip_prefix("### ")) {
        assert!(tests.contains(&format!("\"{heading}\"")), "{heading}");
    }
}
