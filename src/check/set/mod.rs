//! All of a run's checks together: which to try, in what order, and whether that is enough.

mod slot;

use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use slot::Slot;
pub use slot::{Standing, pending};

use super::{Watch, command::CommandCheck};
use crate::config::Config;
use crate::context::Context;
use crate::model::FAILED;
use crate::model::{Finding, Truth};
use crate::process::Loss;
use crate::sys::{Watcher, is_past, signals};

/// What files get even in the look at the deadline itself.
const LEAST_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    /// Failed, and must not be tried again.
    Final,
}

/// Which checks to try.
pub enum Scope {
    All,
    /// Those that ask the file system.
    Files,
    /// Those that file events have stirred.
    Stirred(BTreeSet<usize>),
    /// The local servers that refused last time.
    Knock,
}

pub struct Checks {
    slots: Vec<Slot>,
    command: Option<(CommandCheck, Standing)>,
    command_has_run: bool,
    any: bool,
    invert: bool,
    /// Under `--any`, one passing check makes the rest needless, unless it has yet to prove stable.
    lazy: bool,
    /// Under `--any` the others go on while a server rests, unless that would use up its attempts.
    rest_alone: bool,
    statuses_seen: HashSet<u8>,
    progress: bool,
    /// Whether the last attempt or look went on to all the checks.
    pub was_whole: bool,
    /// What to exit with if the last attempt is the final one.
    pub status: u8,
}

impl Checks {
    pub fn new(config: &Config, probes: Vec<crate::config::Check>) -> Self {
        let invert = probes
            .iter()
            .map(|check| &check.spec)
            .chain(config.command.iter().map(|command| &command.spec))
            .any(|spec| spec.inverted);
        let command = config
            .command
            .as_ref()
            .map(|spec| CommandCheck::new(&spec.process, &spec.rules));
        Self {
            slots: probes.into_iter().map(Slot::new).collect(),
            command: command.map(|command| {
                let standing = command.standing();
                (command, standing)
            }),
            command_has_run: false,
            any: config.policy.need.eq(&crate::model::Need::Any),
            invert,
            lazy: config.policy.need.eq(&crate::model::Need::Any) && config.policy.stable.is_none(),
            rest_alone: config.policy.need.eq(&crate::model::Need::Any)
                && config.policy.limits.attempts.is_none(),
            statuses_seen: HashSet::new(),
            progress: false,
            was_whole: false,
            status: FAILED,
        }
    }

    /// Tries the checks in `scope`. If that leaves hope that all will pass, it goes on to the others.
    pub fn attempt(
        &mut self,
        scope: &Scope,
        number: u64,
        context: &mut Context,
    ) -> Result<Verdict> {
        self.was_whole = false;
        let glance = self.glance(scope, context)?;
        if !matches!(scope, Scope::All) {
            if self.any || glance == Verdict::Final {
                return Ok(glance);
            } else if !self.is_worth_going_on() {
                if glance == Verdict::Passed {
                    // What keeps the wait going is that these last passed at another time than the files.
                    let stale = self
                        .slots
                        .iter_mut()
                        .filter(|slot| !slot.fresh && slot.remote);
                    stale.for_each(|slot| slot.standing.skip());
                    self.command
                        .iter_mut()
                        .for_each(|(_, standing)| standing.skip());
                }
                return Ok(Verdict::Failed);
            }
            self.probe(|_, slot| !slot.fresh, context)?;
        }
        (self.was_whole, self.status) = (true, FAILED);
        Ok(if self.run_command(number, context)? {
            self.verdict()
        } else {
            Verdict::Final
        })
    }

    /// Runs the command if it is up to it now. False if it must not be run again.
    fn run_command(&mut self, number: u64, context: &mut Context) -> Result<bool> {
        let Some((command, standing)) = &mut self.command else {
            return Ok(true);
        };
        let decides = |slot: &Slot| slot.fatal || slot.standing.passed == self.any;
        if self.slots.iter().any(decides) {
            standing.skip();
            return Ok(true);
        }
        let run = command.run(number, context)?;
        self.command_has_run = true;
        standing.update(run.truth, run.failure(), 0, self.invert, context);
        self.progress |=
            run.seen.progress | run.exit.is_some_and(|exit| self.statuses_seen.insert(exit));
        self.status = run.status;
        if !standing.passed {
            command.reject(context)?;
        }
        Ok(standing.passed || run.stop.is_none())
    }

    /// Tries the checks in `scope` alone, and takes the others to be as they were.
    pub fn glance(&mut self, scope: &Scope, context: &mut Context) -> Result<Verdict> {
        self.slots.iter_mut().for_each(Slot::age);
        let within = |index, slot: &Slot| match scope {
            Scope::All => true,
            Scope::Files => !slot.remote,
            Scope::Stirred(stirred) => stirred.contains(&index),
            Scope::Knock => slot.knock,
        };
        self.probe(within, context)?;
        let verdict = self.verdict();
        if verdict == Verdict::Final {
            self.status = FAILED;
        }
        Ok(verdict)
    }

    /// Whether a look between attempts has earned a try of the checks that it left out.
    fn is_worth_going_on(&mut self) -> bool {
        if self.slots.iter().any(Slot::is_known_to_fail) {
            return false;
        }
        let costs_nothing =
            self.command.is_none() && self.slots.iter().all(|slot| slot.fresh || !slot.remote);
        // A command or a server is spared a file that comes and goes: each check brings them forward once.
        costs_nothing || self.slots.iter_mut().any(Slot::claim_early_attempt)
    }

    fn verdict(&self) -> Verdict {
        let mut standings = self.standings();
        let enough = match self.any {
            true => standings.any(|check| check.passed),
            false => standings.all(|check| check.passed),
        };
        match self.slots.iter().any(|slot| slot.fatal) {
            // A fatal line keeps the other checks from being tried, so none of them can go on to prove stable.
            true if !(enough && self.lazy) => Verdict::Final,
            _ if enough => Verdict::Passed,
            _ => Verdict::Failed,
        }
    }

    /// Tries the `wanted` checks: files in turn, and then servers all at once.
    fn probe(
        &mut self,
        wanted: impl Fn(usize, &Slot) -> bool,
        context: &mut Context,
    ) -> Result<()> {
        let (sender, findings) = mpsc::channel();
        let (mut running, mut limit) = (BTreeSet::new(), None);
        for remote in [false, true] {
            if self.is_settled() {
                return Ok(());
            }
            let timeout = self
                .slots
                .iter()
                .filter(|slot| slot.remote == remote)
                .filter_map(|slot| slot.timeout)
                .max();
            limit = timeout.map(|timeout| Instant::now() + timeout);
            let until = context
                .cutoff(limit)
                .map(|cutoff| cutoff.max(Instant::now() + LEAST_TIME));
            for (index, slot) in self.slots.iter_mut().enumerate() {
                if slot.remote != remote || !wanted(index, slot) || slot.is_resting() {
                    continue;
                }
                let at_once = match slot.probe.try_lock() {
                    Ok(mut probe) if !remote => Some(probe.probe(until)),
                    Ok(mut probe) => probe.probe_at_once(),
                    Err(_) => None,
                };
                if let Some(finding) = at_once {
                    self.progress |= slot.update(finding, self.invert, context);
                    continue;
                }
                let (sender, probe) = (sender.clone(), slot.probe.clone());
                let work = move || {
                    sender
                        .send((index, probe.lock().unwrap().probe(until)))
                        .map_or((), |()| signals::wake())
                };
                crate::sys::threads::start(work).context("cannot start a thread")?;
                running.insert(index);
            }
        }
        while !running.is_empty() && !self.is_settled() {
            let cutoff = context.cutoff(limit);
            let (index, finding) = match (findings.try_recv(), running.first()) {
                (Ok(found), _) => found,
                (_, Some(&index)) if is_past(cutoff) || signals::interrupt().is_some() => {
                    (index, Finding::new(Truth::Unknown, context.why_cut()))
                }
                _ => {
                    context.wait(Vec::new(), cutoff);
                    continue;
                }
            };
            running.remove(&index);
            self.progress |= self.slots[index].update(finding, self.invert, context);
        }
        Ok(())
    }

    /// Whether what has just been found makes the other checks needless.
    fn is_settled(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.fatal || self.lazy && slot.fresh && slot.standing.passed)
    }

    pub fn standings(&self) -> impl Iterator<Item = &Standing> {
        self.slots
            .iter()
            .map(|slot| &slot.standing)
            .chain(self.command.iter().map(|(_, standing)| standing))
    }

    /// Since when enough checks have been passing, with no change to their files.
    pub fn steady_since(&self) -> Option<Instant> {
        let moments = self.standings().filter_map(|check| check.since);
        if self.any {
            moments.min()
        } else {
            moments.max()
        }
    }

    /// Whether the last look found that a passing file had changed.
    pub fn saw_change(&self) -> bool {
        self.slots.iter().any(|slot| slot.changed)
    }

    /// What has passed only since `after` has not proved stable.
    pub fn unsettle(&mut self, after: Option<Instant>) {
        let standings = self.slots.iter_mut().map(|slot| &mut slot.standing);
        let standings = standings.chain(self.command.iter_mut().map(|(_, standing)| standing));
        standings
            .filter(|check| check.since > after)
            .for_each(Standing::unsettle);
    }

    /// Whether anything has happened that the run had not seen before. Each thing counts once.
    pub fn take_progress(&mut self) -> bool {
        std::mem::take(&mut self.progress)
    }

    /// How long servers' `Retry-After` keeps an attempt from passing.
    pub fn asked_rest(&self) -> Duration {
        let rests = self
            .slots
            .iter()
            .map(Slot::rest)
            .chain(self.command.iter().map(|_| Duration::ZERO));
        if self.rest_alone {
            rests.min()
        } else {
            rests.max()
        }
        .unwrap_or_default()
    }

    /// Whether the last look showed that the checks could not have passed then.
    pub fn failed_afresh(&self) -> bool {
        let failed = |slot: &Slot| slot.fresh && !slot.standing.passed;
        if self.any {
            self.command.is_none() && self.slots.iter().all(failed)
        } else {
            self.slots.iter().any(failed)
        }
    }

    pub fn command_is_untried(&self) -> bool {
        self.command.is_some() && !self.command_has_run
    }

    pub fn never_started(&self) -> bool {
        self.command
            .as_ref()
            .is_some_and(|(command, _)| command.never_started)
    }

    pub fn wants_knocks(&self) -> bool {
        self.slots.iter().any(|slot| slot.knock)
    }

    pub fn asks_only_files(&self) -> bool {
        self.command.is_none() && self.slots.iter().all(|slot| !slot.remote)
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// Sets the watches of the check at `index`, which then owns their events.
    pub fn watch(&self, index: usize, watcher: &mut Watcher) {
        if let Ok(probe) = self.slots[index].probe.try_lock() {
            probe.watch(&mut Watch::new(watcher, index));
        }
    }

    /// Hands over the output that is held. Returns what kept a successful run's from arriving.
    pub fn release(&mut self, succeeded: bool, context: &mut Context) -> Result<Option<Loss>> {
        let Some((command, standing)) = &mut self.command else {
            return Ok(None);
        };
        let loss = command
            .runner
            .output
            .release(succeeded && standing.passed, context)?
            .filter(|_| succeeded);
        if let Some(loss) = loss {
            standing.update(Truth::Unknown, loss.reason().into(), 0, false, context);
        }
        Ok(loss)
    }
}
