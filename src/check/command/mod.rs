//! The command as a check, or as a worker's job.

mod judge;
mod options;
mod triage;

use std::collections::HashSet;

use anyhow::Result;

pub use self::options::{Rules, Scripts};
use crate::model::{Finding, Reason, Truth, Variables, WorkResult};
use crate::process::{Runner, Seen};
use crate::sys::{Ending, ProcessTree};
use crate::values::Codes;

/// What the runs are for.
pub enum Role {
    Check { inverted: bool },
    Worker { idle_on: Option<Codes> },
}

/// What a run came to, according to the [`Role`].
pub enum CommandResult {
    Found(Finding),
    Job(WorkResult),
}

pub struct CommandCheck {
    pub runner: Runner,
    rules: Rules,
    pub role: Role,
    /// The answer of a run whose held output is still on its way to the reader.
    pending: Option<CommandResult>,
    statuses_seen: HashSet<u32>,
    /// The last run could not be started.
    pub never_started: bool,
    /// What the user may want to know, though nothing has failed.
    pub advice: Vec<String>,
    /// About the last run, for the end of ours.
    pub hint: Option<String>,
}

impl CommandCheck {
    pub fn new(runner: Runner, rules: Rules, role: Role) -> Self {
        Self {
            runner,
            rules,
            role,
            pending: None,
            statuses_seen: HashSet::new(),
            never_started: false,
            advice: Vec::new(),
            hint: None,
        }
    }

    pub fn start(
        &mut self,
        attempt: u64,
        variables: &Variables,
        tree: &mut ProcessTree,
    ) -> Result<()> {
        self.runner.start(attempt, variables, tree)?;
        if self.runner.take_lost_input() {
            self.advice.push("this system cannot peek into a pipe, so what an attempt has read from stdin is lost to the next; --stdin replay keeps it".into());
        }
        Ok(())
    }

    /// Gives the answer once the run is over. Call it after every sleep.
    pub fn tend(&mut self, tree: &mut ProcessTree) -> Option<Result<CommandResult>> {
        match self.runner.tend(tree) {
            Some(Ok((ending, seen))) => self.pending = Some(self.judge(ending, seen)),
            Some(Err(error)) => return Some(Err(error)),
            None => {}
        }
        self.pending.as_ref()?;
        let delivery = self.runner.output.take_delivery()?;
        let answer = self.pending.take()?;
        Some(delivery.map(|loss| match loss {
            // Only a job that did its work sends anything to stdout at this point.
            Some(loss) => CommandResult::Job(WorkResult::Fatal {
                reason: Reason::Found(loss.reason().into()),
                status: loss.status(),
                triage: None,
            }),
            None => answer,
        }))
    }

    /// Also sends the output that was held to where it now turns out to belong.
    fn judge(&mut self, ending: Ending, seen: Seen) -> CommandResult {
        self.never_started = matches!(ending, Ending::NeverStarted(_));
        let run = judge::CommandRun {
            program: self.runner.program(),
            ending,
            seen,
            reader_is_gone: self.runner.output.reader_is_gone(),
            rules: &self.rules,
        };
        if let Some(Err(text)) = run.retry_after() {
            self.advice.push(format!(
                "--retry-after-match captured '{text}', which is no duration"
            ));
        }
        match &self.role {
            Role::Check { inverted } => {
                let mut finding = run.finding();
                self.hint = run.hint(finding.truth);
                finding.progress |= run
                    .exit()
                    .is_some_and(|exit| self.statuses_seen.insert(exit));
                if !finding.truth.passes(*inverted) {
                    self.reject_attempt();
                }
                CommandResult::Found(finding)
            }
            Role::Worker { idle_on } => {
                let job = run.job(idle_on.as_ref());
                if matches!(job, WorkResult::Failed { .. } | WorkResult::Fatal { .. }) {
                    self.hint = run.hint(Truth::Fails);
                }
                match job {
                    WorkResult::Worked(_) => self.runner.output.accept(),
                    _ => self.runner.output.reject(),
                }
                CommandResult::Job(job)
            }
        }
    }

    fn reject_attempt(&mut self) {
        if self.runner.output.has_written_to_data_file() {
            self.advice.push(
                "a failed attempt has left output in stdout's file; --output clean keeps it out"
                    .into(),
            );
        }
        self.runner.output.reject();
    }
}
