//! The screens of `--help TOPIC`, one for each job.
//!
//! Each fits 24 lines of 80 columns, with a line left for the prompt. `tests/cli/help` runs their examples.

use anyhow::{Result, bail};

use crate::model::words;

pub struct Topic {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! topic {
    ($name:literal) => {
        Topic {
            name: $name,
            text: include_str!(concat!($name, ".txt")),
        }
    };
}

pub static TOPICS: [Topic; 7] = [
    topic!("retry"),
    topic!("files"),
    topic!("servers"),
    topic!("services"),
    topic!("schedules"),
    topic!("worker"),
    topic!("reports"),
];

impl Topic {
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(topic) = TOPICS.iter().find(|topic| topic.name == name) {
            return Ok(topic);
        }
        let names = TOPICS.each_ref().map(|topic| topic.name).join(", ");
        let name = words::program(name.as_ref());
        match Self::closest_to(&name.to_lowercase()) {
            Some(topic) => bail!(
                "'{name}' is no help topic; try --help {}. The topics are {names}",
                topic.name
            ),
            None => bail!("'{name}' is no help topic. The topics are {names}"),
        }
    }

    /// The one whose name begins with `word`, or else the one that mentions it most often.
    fn closest_to(word: &str) -> Option<&'static Self> {
        const SHORTEST_WORD: usize = 3;
        if word.len() < SHORTEST_WORD {
            return None;
        }
        let likeness = |topic: &Self| {
            let mentions = topic.text.to_lowercase().matches(word).count();
            (topic.name.starts_with(word), mentions)
        };
        let closest = TOPICS.iter().max_by_key(|topic| likeness(topic))?;
        (likeness(closest) != (false, 0)).then_some(closest)
    }
}
