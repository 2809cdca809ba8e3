//! The file `h` of `--learn`.

use super::fixture::{Fixture, Value};

/// Every format version that has been released. None may ever be changed or removed.
pub const VERSION_1: &str = include_str!("../data/history-v1.json");

pub fn with_sample() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("h", VERSION_1);
    fixture
}

pub fn runs(fixture: &Fixture) -> Vec<Value> {
    fixture.json("h")["runs"].as_array().unwrap().clone()
}
