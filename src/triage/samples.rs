//! Replays `tests/data/triage`, whose README gives the format. `--nocapture` shows the scores.

use std::collections::BTreeSet;
use std::fs;

use super::table::{Heading, TABLE, compile};
use super::transcript::Transcript;
use super::{Failure, diagnose, is_failed_apt_update, sign_of_status};
use crate::model::Verdict::{self, Permanent, Transient, Unknown};
use crate::text::{Lines, Tail};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/triage");
const SETS: [&str; 3] = ["captured", "blind", "written"];

struct Sample {
    heading: String,
    label: Verdict,
    program: String,
    status: u32,
    output: String,
}

impl Sample {
    fn new(heading: &str, printed: &str) -> Self {
        let fields: Vec<&str> = heading.splitn(4, " | ").collect();
        let [label, program, status, _name] = fields[..] else {
            panic!("not 'LABEL | PROGRAM | STATUS | NAME': {heading}");
        };
        let (mut lines, mut tail) = (Lines::default(), Tail::default());
        lines.feed(printed.as_bytes(), |block| tail.push(block));
        Self {
            heading: heading.into(),
            label: match label {
                "permanent" => Permanent,
                "transient" => Transient,
                "unknown" => Unknown,
                _ => panic!("no such label: {heading}"),
            },
            program: program.into(),
            status: status.parse().expect(heading),
            output: tail.text(),
        }
    }

    fn failure(&self) -> Failure<'_> {
        Failure {
            program: &self.program,
            status: self.status,
            output: &self.output,
        }
    }

    fn verdict(&self) -> Verdict {
        diagnose(&self.failure()).verdict
    }

    /// As if a script had run the program.
    fn verdict_without_name(&self) -> Verdict {
        let failure = Failure {
            program: "sh",
            ..self.failure()
        };
        diagnose(&failure).verdict
    }
}

fn samples(set: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    for file in glob::glob(&format!("{FOLDER}/{set}/*.txt")).unwrap() {
        let text = fs::read_to_string(file.unwrap()).unwrap();
        let mut lines = text.split('\n').filter(|line| !line.is_empty()).peekable();
        while let Some(heading) = lines.next() {
            let mut printed = String::new();
            while let Some(line) = lines.next_if(|line| line.starts_with("    ")) {
                printed.extend([&line[4..], "\n"]);
            }
            samples.push(Sample::new(heading, &printed));
        }
    }
    assert!(!samples.is_empty(), "{set} has no samples");
    samples
}

fn all_samples() -> Vec<Sample> {
    SETS.into_iter().flat_map(samples).collect()
}

#[test]
fn nothing_is_wrongly_called_permanent() {
    for sample in all_samples() {
        let verdicts = [sample.verdict(), sample.verdict_without_name()];
        let is_safe = sample.label == Permanent || !verdicts.contains(&Permanent);
        assert!(is_safe, "{}", sample.heading);
    }
}

#[test]
fn each_sample_gets_its_label_or_is_a_known_miss() {
    let listed = fs::read_to_string(format!("{FOLDER}/misses.txt")).unwrap();
    let listed: BTreeSet<String> = listed.lines().map(String::from).collect();
    let miss = |sample: Sample| {
        let verdict = sample.verdict();
        (verdict != sample.label).then(|| format!("{} => {verdict:?}", sample.heading))
    };
    let missed: BTreeSet<String> = all_samples().into_iter().filter_map(miss).collect();
    let new: Vec<_> = missed.difference(&listed).collect();
    let mended: Vec<_> = listed.difference(&missed).collect();
    assert!(missed == listed, "new: {new:#?}\nmended: {mended:#?}");
}

#[test]
fn nine_in_ten_are_recognised_with_and_without_the_programs_name() {
    for set in SETS {
        let samples = samples(set);
        for label in [Permanent, Transient, Unknown] {
            let labelled = || samples.iter().filter(|sample| sample.label == label);
            let right = |verdict: fn(&Sample) -> Verdict| {
                labelled().filter(|sample| verdict(sample) == label).count()
            };
            let all = labelled().count();
            let named = right(Sample::verdict);
            let unnamed = right(Sample::verdict_without_name);
            println!("{set}, {label:?}: {named} of {all}, and {unnamed} without the name");
            assert!(label == Unknown || named.min(unnamed) * 10 >= all * 9);
        }
    }
}

#[test]
fn a_sample_with_status_0_is_seen_to_have_failed() {
    let mut samples = all_samples();
    samples.retain(|sample| sample.status == 0);
    assert!(!samples.is_empty());
    for sample in samples {
        assert!(
            is_failed_apt_update(&sample.failure()),
            "{}",
            sample.heading
        );
    }
}

#[test]
fn no_permanent_line_counts_once_the_command_has_gone_on() {
    for sample in all_samples() {
        let output = format!("{}\nstep 2\nstep 2 failed\n", sample.output);
        let failure = Failure {
            output: &output,
            ..sample.failure()
        };
        let is_by_status = sign_of_status(&failure).is_some();
        let is_safe = is_by_status || diagnose(&failure).verdict != Permanent;
        assert!(is_safe, "{}", sample.heading);
    }
}

#[test]
fn every_rule_has_a_sample() {
    let samples = all_samples();
    let outputs: String = samples.iter().map(|sample| &*sample.output).collect();
    let texts = [Transcript::new(&outputs).text, outputs];
    let mut unused = Vec::new();
    // The forms of a status are tried as part of each rule that names one.
    let is_whole = |heading: &Heading| *heading != Heading::HttpStatus;
    for section in TABLE.iter().filter(|section| is_whole(&section.heading)) {
        let has_no_sample = |rule: &&super::table::Rule| match rule.pattern() {
            Some(pattern) => !texts.iter().any(|text| compile(&pattern).is_match(text)),
            None => !samples.iter().any(|it| rule.names(&it.program, it.status)),
        };
        unused.extend(section.rules.iter().filter(has_no_sample));
    }
    assert!(unused.is_empty(), "no sample has {unused:#?}");
}
