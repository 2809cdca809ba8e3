//! The wait for one stage's checks, which without `--start` is the whole run. Each turn of the loop
//! tells its engine the news, advances it, and carries out its orders.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;

use super::context::RunContext;
use super::fail_if_warnings::FailIfWarnings;
use super::probes::Probes;
use super::results::Results;
use super::stage::StageChecks;
use super::turns::SharedTurns;
use super::watches::Watches;
use crate::check::command::{CommandCheck, CommandResult, Role};
use crate::config::{CommandConfig, Config};
use crate::engine::{Engine, Input, Order, Task};
use crate::model::{
    Cut, Finding, Mode, OWN_ERROR, Outcome, Reason, TIMED_OUT, Truth, WorkResult, words,
};
use crate::process::{Loss, Runner, describe_ending};
use crate::sys::{ProcessWatch, TERM, deferred_term, earliest, interrupt, is_past};

enum Phase {
    Checking,
    /// The engine has finished, and the output that this command has held is on its way out.
    Releasing {
        command: usize,
        outcome: Outcome,
    },
}

pub(super) struct StageWait {
    engine: Engine,
    phase: Phase,
    watches: Watches,
    fail_if_warnings: FailIfWarnings,
    /// Under `--share`.
    turns: Option<SharedTurns>,
    /// Their IDs follow those of the probes.
    commands: Vec<CommandCheck>,
    is_hook_running: bool,
    /// When the time of `--drain` runs out. `None` before TERM, and again once it has run out.
    drain_ends: Option<Instant>,
    /// The `--while-pid` processes, until one of them has ended.
    processes: Vec<ProcessWatch>,
    /// What the engine has yet to be told.
    news: Vec<Input>,
    /// What it has ordered, and is held up while watches are being set.
    orders: VecDeque<Order>,
}

impl StageWait {
    pub(super) fn new(mut engine: Engine, checks: &StageChecks, config: &Config) -> Self {
        if config.share.is_some() {
            engine.take_turns();
        }
        engine.warm_up(checks.own_servers());
        if config.policy.limits.drain.is_some() {
            deferred_term::defer();
        }
        let commands = checks.commands.iter();
        let while_pids = config.while_pids.iter().copied();
        Self {
            engine,
            phase: Phase::Checking,
            watches: Watches::new(config),
            fail_if_warnings: FailIfWarnings::new(&checks.statuses),
            turns: config
                .share
                .as_deref()
                .map(|path| SharedTurns::new(path, config)),
            commands: commands.map(|one| new_command(one, config)).collect(),
            is_hook_running: false,
            drain_ends: None,
            processes: while_pids.map(ProcessWatch::new).collect(),
            news: Vec::new(),
            orders: VecDeque::new(),
        }
    }

    /// Ends the wait with this outcome, whatever the checks say.
    pub(super) fn abort(&mut self, outcome: Outcome) {
        self.watches.stop_waiting();
        self.news.insert(0, Input::Aborted(outcome));
    }

    /// Once the wait is over, adds it to the `results` and gives its outcome.
    pub(super) fn tend(
        &mut self,
        checks: &mut StageChecks,
        context: &mut RunContext,
        results: &mut Results,
    ) -> Option<Outcome> {
        if self.drain_ends.is_none() && deferred_term::is_received() {
            let drain = context.config.policy.limits.drain;
            self.drain_ends = drain.map(|drain| Instant::now() + drain);
        }
        if let Phase::Checking = self.phase {
            let outcome = self.check(&mut checks.probes, context)?;
            self.watches.close();
            context.console.end_status();
            checks.statuses = self.engine.statuses().into_iter().cloned().collect();
            results.readiness = self.engine.readiness();
            results.record.append(self.engine.take_record());
            for command in &mut self.commands {
                results.never_started |= command.never_started;
                results.hints.extend(command.hint.take());
            }
            self.phase = Phase::Releasing {
                command: 0,
                outcome,
            };
        }
        // Held output is part of the job, so its reader has the rest of the time.
        if is_past(self.drain_ends) {
            self.drain_ends = None;
            deferred_term::settle();
        }
        let outcome = self.release_output(checks);
        if outcome.is_some() {
            deferred_term::settle();
        }
        let turns = self.turns.as_mut();
        let has_reported = turns.is_none_or(|turns| turns.finish(context.console));
        outcome.filter(|_| has_reported)
    }

    pub(super) fn next_timeout(&self, checks: &StageChecks, config: &Config) -> Option<Instant> {
        let runners = self.commands.iter().map(|command| &command.runner);
        let of_commands = earliest(runners.map(Runner::next_timeout));
        let of_turns = self.turns.as_ref().and_then(SharedTurns::next_timeout);
        match self.phase {
            Phase::Releasing { .. } => earliest([of_commands, of_turns, self.drain_ends]),
            Phase::Checking if self.watches.are_being_set() => self.watches.next_timeout(),
            Phase::Checking if !self.news.is_empty() => Some(Instant::now()),
            Phase::Checking => earliest([
                self.engine.next_timeout().map(|time| config.started + time),
                of_commands,
                of_turns,
                checks.probes.next_timeout(),
                self.watches.next_timeout(),
                earliest(self.processes.iter().map(ProcessWatch::next_timeout)),
            ]),
        }
    }

    fn check(&mut self, probes: &mut Probes, context: &mut RunContext) -> Option<Outcome> {
        self.watches.finish_setting(context.console);
        if self.orders.is_empty() && !self.watches.are_being_set() {
            self.gather_news(probes, context);
            let now = context.config.started.elapsed();
            for input in self.news.drain(..) {
                if let Some(warning) = self.fail_if_warnings.warning_about(&input) {
                    context.console.warn(&warning);
                }
                self.engine.handle(now, input);
            }
            self.orders.extend(self.engine.advance(now));
        }
        while !self.watches.are_being_set() {
            match self.orders.pop_front()? {
                Order::Start { task, attempt } => self.start(task, attempt, probes, context),
                Order::Cancel(task, cut) => self.cancel(task, cut, probes, context),
                Order::Watch => self.watches.watch_checks(probes.count()),
                Order::ForgetWakes => self.watches.forget_wakes(),
                Order::Visit(visit) => {
                    if let Some(turns) = &mut self.turns {
                        turns.visit(visit);
                    }
                }
                Order::Tell(event) => {
                    let mut statuses = self.engine.statuses();
                    statuses.retain(|status| status.is_awaited());
                    context.console.tell(&event, &statuses);
                }
                Order::Finish(outcome) => return Some(outcome),
            }
        }
        None
    }

    fn start(&mut self, task: Task, attempt: u64, probes: &mut Probes, context: &mut RunContext) {
        let Task::Check(id) = task else {
            let argv = context.config.on_retry.as_deref().unwrap_or_default();
            match context.spawn_side_script(argv, attempt, self.engine.last_status()) {
                Ok(()) => self.is_hook_running = true,
                Err(error) => self.news.extend([failed(&error), Input::HookEnded]),
            }
            return;
        };
        let Some(index) = id.checked_sub(probes.count()) else {
            let watcher = self.watches.before_probe(id);
            return probes.start(id, watcher, &mut self.news);
        };
        context.console.make_way();
        let command = &mut self.commands[index];
        if let Err(error) = command.start(attempt, &context.variables, &mut context.tree) {
            self.answer_command(id, Err(error), context.config.policy.mode);
        }
    }

    fn cancel(&mut self, task: Task, cut: Cut, probes: &mut Probes, context: &mut RunContext) {
        if cut == Cut::Interrupted {
            deferred_term::deliver();
        }
        match task {
            Task::Hook => context.tree.stop(cut),
            Task::Check(id) => match id.checked_sub(probes.count()) {
                Some(index) => self.commands[index].runner.stop(cut, &mut context.tree),
                None => probes.cancel(id, cut, &mut self.news),
            },
        }
    }

    fn gather_news(&mut self, probes: &mut Probes, context: &mut RunContext) {
        if let Some(ended) = self.processes.iter_mut().position(ProcessWatch::has_ended) {
            self.news
                .push(Input::ProcessEnded(self.processes[ended].pid));
            self.processes.clear();
        }
        probes.tend(&mut self.news);
        for warning in probes.warnings.drain(..) {
            context.console.warn(&warning);
        }
        self.watches.tend(probes, &mut self.news);
        if let Some(turns) = &mut self.turns {
            turns.tend(context.console, &mut self.news);
        }
        self.export_captures(context);
        for index in 0..self.commands.len() {
            self.tend_command(index, probes.count(), context);
        }
        self.tend_hook(context);
        // A signal may be what ended a command. So we ask for it after the command's answer, and
        // tell the engine of it before that answer, which would otherwise be retried or believed.
        if let Some(signal) = interrupt() {
            self.abort(Outcome::Interrupted(signal));
        } else if deferred_term::is_received() {
            self.news.insert(0, Input::Drain(TERM));
        }
    }

    fn export_captures(&mut self, context: &mut RunContext) {
        let exported = self.news.iter().try_for_each(|input| match input {
            Input::Found(_, finding) => context.export(&finding.export),
            _ => Ok(()),
        });
        let is_needed = context.config.then.is_some()
            || !self.commands.is_empty()
            || context.config.has_services();
        match exported {
            Err(error) if is_needed => self.abort(Outcome::Error(words::error(&error))),
            Err(error) => context.console.advise(&words::error(&error)),
            Ok(()) => {}
        }
    }

    fn tend_command(&mut self, index: usize, first_id: usize, context: &mut RunContext) {
        let mode = context.config.policy.mode;
        let command = &mut self.commands[index];
        let answer = command.tend(&mut context.tree);
        for advice in command.advice.drain(..) {
            context.console.advise(&advice);
        }
        if mode == Mode::Worker && command.runner.output.reader_is_gone() {
            let loss = Loss::ReaderGone;
            let reason = Reason::Found(loss.reason().into());
            self.news.push(Input::OutputLost(reason, loss.status()));
        }
        if let Some(answer) = answer {
            self.answer_command(first_id + index, answer, mode);
        }
    }

    fn answer_command(&mut self, id: usize, answer: Result<CommandResult>, mode: Mode) {
        let answer = answer.unwrap_or_else(|error| {
            self.news.push(failed(&error));
            let cause = words::error(&error);
            match mode {
                Mode::Worker => CommandResult::Job(WorkResult::Fatal {
                    reason: Reason::Found(cause),
                    status: OWN_ERROR,
                    triage: None,
                }),
                Mode::Retry | Mode::Wait => {
                    CommandResult::Found(Finding::new(Truth::Unknown, cause))
                }
            }
        });
        self.news.push(match answer {
            CommandResult::Found(finding) => Input::Found(id, finding),
            CommandResult::Job(job) => Input::JobEnded(job),
        });
    }

    /// The hook's failure is only a warning.
    fn tend_hook(&mut self, context: &mut RunContext) {
        let Some(ending) = self
            .is_hook_running
            .then(|| context.take_ending())
            .flatten()
        else {
            return;
        };
        match (ending, &context.config.on_retry) {
            (Err(error), _) => self.news.push(failed(&error)),
            (Ok(ending), Some(argv)) if ending.status() != 0 && interrupt().is_none() => {
                let reason = describe_ending(&ending, &argv[0]);
                context
                    .console
                    .warn(&format!("--on-retry failed: {reason}"));
            }
            (Ok(_), _) => {}
        }
        self.is_hook_running = false;
        self.news.push(Input::HookEnded);
    }

    /// Sends the output that was held to the end, and then gives the outcome. A success whose output
    /// does not arrive is none.
    fn release_output(&mut self, checks: &mut StageChecks) -> Option<Outcome> {
        let Phase::Releasing {
            command: index,
            outcome,
        } = &mut self.phase
        else {
            return None;
        };
        while let Some(command) = self.commands.get_mut(*index) {
            let status = &mut checks.statuses[checks.probes.count() + *index];
            let is_check = matches!(command.role, Role::Check { .. });
            let has_succeeded = *outcome == Outcome::Success;
            let output = &mut command.runner.output;
            output.release(has_succeeded && is_check && status.passes());
            match output.take_delivery()? {
                Err(error) => *outcome = Outcome::Error(words::error(&error)),
                Ok(Some(loss)) if has_succeeded => {
                    status.fail(Reason::Found(loss.reason().into()));
                    *outcome = match loss {
                        Loss::Cut => Outcome::Timeout(TIMED_OUT),
                        Loss::ReaderGone => Outcome::Stopped(loss.status()),
                    };
                }
                Ok(_) => {}
            }
            *index += 1;
        }
        Some(outcome.clone())
    }
}

fn failed(error: &anyhow::Error) -> Input {
    Input::Aborted(Outcome::Error(words::error(error)))
}

fn new_command(command: &CommandConfig, config: &Config) -> CommandCheck {
    let mut output_deadline = config.deadline();
    let role = if config.policy.mode == Mode::Worker {
        // A job may begin just before the deadline, and gets its -T from then.
        let timeout = command.process.timeout;
        output_deadline = output_deadline
            .zip(timeout)
            .map(|(deadline, timeout)| deadline + timeout);
        let idle_on = command.idle_on.clone();
        Role::Worker { idle_on }
    } else {
        let inverted = command.spec.inverted;
        Role::Check { inverted }
    };
    let runner = Runner::new(&command.process, output_deadline);
    CommandCheck::new(runner, command.rules.clone(), role)
}
