//! The wait for one stage's checks, which without `--start` is the whole run: advance the engine,
//! carry out its orders, sleep, and tell it the news.

use anyhow::Result;

use super::context::{RunContext, side_script};
use super::probes::Probes;
use super::watches::Watches;
use crate::check::command::{Command, Role, RunResult};
use crate::config::{CommandConfig, Config};
use crate::engine::{Engine, Input, Order, Task};
use crate::model::{Cut, Finding, Mode, OWN_ERROR, Outcome, Reason, Truth, WorkResult, words};
use crate::process::{JobId, Loss, Runner};
use crate::sys::{ProcessWatch, Ready, earliest, signals};

pub(super) struct StageDriver<'a, 'b> {
    context: &'a mut RunContext<'b>,
    probes: Probes,
    watches: Watches,
    /// Their IDs follow those of the probes.
    pub commands: Vec<Command>,
    hook: Option<JobId>,
    /// The `--while-pid` processes, until one of them has ended.
    processes: Vec<ProcessWatch>,
    /// What the engine has yet to be told.
    news: Vec<Input>,
}

impl<'a, 'b> StageDriver<'a, 'b> {
    pub(super) fn new(
        context: &'a mut RunContext<'b>,
        probes: Probes,
        commands: &[CommandConfig],
    ) -> Self {
        let config = context.config;
        Self {
            probes,
            watches: Watches::new(config, context.console),
            commands: commands
                .iter()
                .map(|command| new_command(command, config))
                .collect(),
            hook: None,
            processes: config
                .while_pids
                .iter()
                .copied()
                .map(ProcessWatch::new)
                .collect(),
            news: Vec::new(),
            context,
        }
    }

    pub(super) fn drive(&mut self, engine: &mut Engine) -> Outcome {
        let mut ready = Ready::default();
        loop {
            self.gather_news(&ready);
            let now = self.context.config.started.elapsed();
            for input in self.news.drain(..) {
                if let Input::Found(_, finding) = &input {
                    self.context.supervisor.export(&finding.captures);
                }
                engine.handle(now, input);
            }
            for order in engine.advance(now) {
                if let Some(outcome) = self.carry_out(order, engine) {
                    self.watches.close();
                    self.context.console.end_status();
                    return outcome;
                }
            }
            ready = self.sleep(engine);
        }
    }

    /// Returns the outcome if this is the last order.
    fn carry_out(&mut self, order: Order, engine: &Engine) -> Option<Outcome> {
        match order {
            Order::Start { task, attempt } => self.start(task, attempt, engine),
            Order::Cancel(task, cut) => self.cancel(task, cut),
            Order::Watch => self.watches.watch_checks(self.probes.count()),
            Order::ForgetWakes => self.watches.forget_wakes(),
            Order::Tell(event) => self.context.console.tell(&event, &engine.statuses()),
            Order::Finish(outcome) => return Some(outcome),
        }
        None
    }

    fn start(&mut self, task: Task, attempt: u64, engine: &Engine) {
        let Task::Check(id) = task else {
            if let Err(error) = self.start_hook(attempt, engine.last_status()) {
                self.news.extend([failed(&error), Input::HookEnded]);
            }
            return;
        };
        let Some(index) = id.checked_sub(self.probes.count()) else {
            let watcher = self.watches.before_probe(id);
            return self.probes.start(id, watcher, &mut self.news);
        };
        self.context.console.hide_status();
        if let Err(error) = self.commands[index].start(attempt, &mut self.context.supervisor) {
            self.answer_command(index, Err(error));
        }
    }

    fn start_hook(&mut self, attempt: u64, status: u8) -> Result<()> {
        let argv = self.context.config.on_retry.as_deref().unwrap_or_default();
        self.context.console.hide_status();
        self.hook = Some(
            self.context
                .supervisor
                .start(side_script(argv, attempt, status)?)?,
        );
        Ok(())
    }

    fn cancel(&mut self, task: Task, cut: Cut) {
        let supervisor = &mut self.context.supervisor;
        match task {
            Task::Hook => self
                .hook
                .into_iter()
                .for_each(|job| supervisor.stop(job, cut)),
            Task::Check(id) => match id.checked_sub(self.probes.count()) {
                Some(index) => self.commands[index].runner.stop(cut, supervisor),
                None => self.probes.cancel(id, cut, &mut self.news),
            },
        }
    }

    fn sleep(&mut self, engine: &Engine) -> Ready {
        if !self.news.is_empty() {
            return Ready::default();
        }
        let runners = || self.commands.iter().map(|command| &command.runner);
        let mut interests: Vec<_> = runners().flat_map(Runner::interests).collect();
        interests.extend(self.watches.interests(&self.probes));
        interests.extend(self.processes.iter().filter_map(ProcessWatch::interest));
        let timeouts = [
            engine
                .next_timeout()
                .map(|time| self.context.config.started + time),
            earliest(runners().map(Runner::next_timeout)),
            self.probes.next_timeout(),
            self.watches.next_timeout(),
            earliest(self.processes.iter().map(ProcessWatch::next_timeout)),
        ];
        self.context.sleep(interests, earliest(timeouts))
    }

    fn gather_news(&mut self, ready: &Ready) {
        if let Some(ended) = self.processes.iter_mut().position(ProcessWatch::has_ended) {
            self.news
                .push(Input::ProcessEnded(self.processes[ended].pid));
            self.processes.clear();
        }
        self.probes.tend(&mut self.news);
        self.watches.tend(ready, &self.probes, &mut self.news);
        self.context.tend();
        (0..self.commands.len()).for_each(|index| self.tend_command(index));
        self.tend_hook();
        // Asked last and told first, so that no answer that a signal caused is taken at face value.
        if let Some(outcome) = self.context.interruption() {
            self.news.insert(0, Input::Aborted(outcome));
        }
    }

    fn tend_command(&mut self, index: usize) {
        let command = &mut self.commands[index];
        let answer = command.tend(&mut self.context.supervisor);
        for advice in command.advice.drain(..) {
            self.context.console.advise(&advice);
        }
        if self.context.config.policy.mode == Mode::Worker && command.runner.output.reader_is_gone()
        {
            let loss = Loss::ReaderGone;
            self.news.push(Input::OutputLost(
                Reason::Found(loss.reason().into()),
                loss.status(),
            ));
        }
        if let Some(answer) = answer {
            self.answer_command(index, answer);
        }
    }

    fn answer_command(&mut self, index: usize, answer: Result<RunResult>) {
        let answer = answer.unwrap_or_else(|error| {
            self.news.push(failed(&error));
            let cause = words::error(&error);
            match self.context.config.policy.mode {
                Mode::Worker => RunResult::Job(WorkResult::Fatal {
                    reason: Reason::Found(cause),
                    status: OWN_ERROR,
                }),
                Mode::Retry | Mode::Wait => RunResult::Found(Finding::new(Truth::Unknown, cause)),
            }
        });
        self.news.push(match answer {
            RunResult::Found(finding) => Input::Found(self.probes.count() + index, finding),
            RunResult::Job(job) => Input::JobEnded(job),
        });
    }

    /// The hook's failure is only a warning.
    fn tend_hook(&mut self) {
        let Some(ending) = self
            .hook
            .and_then(|job| self.context.supervisor.take_ending(job))
        else {
            return;
        };
        match (ending, &self.context.config.on_retry) {
            (Err(error), _) => self.news.push(failed(&error)),
            (Ok(ending), Some(argv)) if ending.status() != 0 && signals::interrupt().is_none() => {
                self.context
                    .console
                    .warn(&format!("--on-retry failed: {}", ending.reason(&argv[0])));
            }
            (Ok(_), _) => {}
        }
        self.hook = None;
        self.news.push(Input::HookEnded);
    }
}

fn failed(error: &anyhow::Error) -> Input {
    Input::Aborted(Outcome::Error(words::error(error)))
}

fn new_command(command: &CommandConfig, config: &Config) -> Command {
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
    Command::new(runner, command.rules.clone(), role)
}
