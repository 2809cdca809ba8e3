//! What action.yml declares, against what reads it.

use std::collections::BTreeSet;

use super::*;

const SCRIPT: &str = include_str!("../../../packaging/action/step.sh");
const READER: &str = include_str!("../../../src/action/inputs.rs");

#[test]
fn the_action_passes_every_input_that_the_step_reads() {
    let calls = ["input(\"", "switch(\"", "word_list(\""];
    let after_calls = calls.iter().flat_map(|call| READER.split(call).skip(1));
    let names = after_calls.filter_map(|rest| rest.split('"').next());
    let mut read: BTreeSet<String> = names.map(Into::into).collect();
    assert!(SCRIPT.contains("$SMARTDELAY_INPUT_BINARY"));
    read.insert("binary".into());
    // The runner applies this one.
    read.insert("working-directory".into());
    let inputs = declared("inputs:")
        .into_iter()
        .map(|(name, _)| name.to_owned());
    assert_eq!(read, inputs.collect());

    assert_eq!(passed_inputs().len(), read.len());
    for (key, input) in passed_inputs() {
        let variable = format!(
            "SMARTDELAY_INPUT_{}",
            input.to_uppercase().replace('-', "_")
        );
        assert!(
            key == variable || (key, input) == ("working-directory", key),
            "{key}"
        );
    }
}

#[test]
fn the_action_pastes_nothing_into_a_script() {
    let steps = ACTION.split_once("\nruns:").unwrap().1;
    assert_eq!(steps.matches("${{").count(), passed_inputs().len());
    assert_eq!(steps.matches(" run:").count(), 1);
    assert!(!step_command().contains("${{"));
}

#[test]
fn the_manual_names_every_input_and_output() {
    let manual = include_str!("../../../docs/github-action.md");
    for (name, _) in [declared("inputs:"), declared("outputs:")].concat() {
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}
