//! The one loop of a real run: advance the engine, carry out its orders, sleep, and tell it the news.

use std::time::Instant;

use anyhow::Result;

use super::probes::Probes;
use super::watches::Watches;
use crate::check::command::{Answer, Command, Role};
use crate::config::{Check, CommandConfig, Config};
use crate::engine::{CheckId, Engine, Input, Order, Task};
use crate::model::{Cut, Finding, Job, Mode, OWN_ERROR, Outcome, Reason, Truth, words};
use crate::process::{JobId, Loss, Runner, Supervisor};
use crate::report::Console;
use crate::sys::channel::{self, STDERR};
use crate::sys::{Poller, ProcessWatch, Ready, earliest, signals};

pub(super) struct Live<'a> {
    config: &'a Config,
    console: &'a mut Console,
    pub poller: &'a mut Poller,
    probes: Probes,
    watches: Watches,
    supervisor: Supervisor,
    pub command: Option<Command>,
    hook: Option<JobId>,
    /// The `--while-pid` processes, until one of them has ended.
    processes: Vec<ProcessWatch>,
    /// What the engine has yet to be told.
    news: Vec<Input>,
}

impl<'a> Live<'a> {
    pub(super) fn new(
        config: &'a Config,
        checks: Vec<Check>,
        console: &'a mut Console,
        poller: &'a mut Poller,
    ) -> Self {
        let watches = Watches::new(config, console);
        Self {
            config,
            console,
            poller,
            probes: Probes::new(checks, config.deadline()),
            watches,
            supervisor: Supervisor::new(config.kill_after),
            command: config
                .command
                .as_ref()
                .map(|command| new_command(command, config)),
            hook: None,
            processes: config
                .while_pids
                .iter()
                .copied()
                .map(ProcessWatch::new)
                .collect(),
            news: Vec::new(),
        }
    }

    pub(super) fn drive(&mut self, engine: &mut Engine) -> Outcome {
        let mut ready = Ready::default();
        loop {
            self.gather_news(&ready);
            let now = self.config.started.elapsed();
            for input in self.news.drain(..) {
                engine.handle(now, input);
            }
            for order in engine.advance(now) {
                if let Some(outcome) = self.carry_out(order, engine) {
                    self.watches.close();
                    self.console.hide_status();
                    return outcome;
                }
            }
            ready = self.sleep(engine);
        }
    }

    /// Returns the outcome if this is the last order.
    fn carry_out(&mut self, order: Order, engine: &Engine) -> Option<Outcome> {
        match order {
            Order::Start {
                task: Task::Hook,
                attempt,
            } => {
                if let Err(error) = self.start_hook(attempt) {
                    self.news
                        .extend([Input::Failed(words::error(&error)), Input::HookEnded]);
                }
            }
            Order::Start {
                task: Task::Check(id),
                attempt,
            } if self.is_command(id) => self.start_command(attempt),
            Order::Start {
                task: Task::Check(id),
                ..
            } => {
                self.probes
                    .start(id, self.watches.before_probe(id), &mut self.news);
            }
            Order::Cancel(task, cut) => self.cancel(task, cut),
            Order::Watch => self.watches.watch_checks(self.probes.count()),
            Order::ForgetWakes => self.watches.forget_wakes(),
            Order::Tell(event) => self.console.tell(&event, &engine.standings()),
            Order::Finish(outcome) => return Some(outcome),
        }
        None
    }

    fn is_command(&self, id: CheckId) -> bool {
        id == self.probes.count()
    }

    fn start_command(&mut self, attempt: u64) {
        self.console.hide_status();
        let started = self
            .command
            .as_mut()
            .map(|command| command.start(attempt, &mut self.supervisor));
        if let Some(Err(error)) = started {
            self.answer_command(Err(error));
        }
    }

    fn start_hook(&mut self, attempt: u64) -> Result<()> {
        let argv = self.config.on_retry.as_deref().unwrap_or_default();
        let streams = [Some(channel::null()?), STDERR.duplicate().ok(), None];
        self.console.hide_status();
        self.hook = Some(self.supervisor.start(argv, attempt, streams, None)?);
        Ok(())
    }

    fn cancel(&mut self, task: Task, cut: Cut) {
        match (task, self.hook, &mut self.command) {
            (Task::Hook, Some(job), _) => self.supervisor.stop(job, cut),
            (Task::Check(id), ..) if id < self.probes.count() => {
                self.probes.cancel(id, cut, &mut self.news)
            }
            (Task::Check(_), _, Some(command)) => command.runner.stop(cut, &mut self.supervisor),
            _ => {}
        }
    }

    fn sleep(&mut self, engine: &Engine) -> Ready {
        if !self.news.is_empty() {
            return Ready::default();
        }
        let runner = self.command.as_ref().map(|command| &command.runner);
        let mut interests: Vec<_> = runner.into_iter().flat_map(Runner::interests).collect();
        interests.extend(self.watches.interests(&self.probes));
        interests.extend(self.processes.iter().filter_map(ProcessWatch::interest));
        interests.extend(self.console.interest());
        let timeouts = [
            engine.next_timeout().map(|time| self.config.started + time),
            runner.and_then(Runner::next_timeout),
            self.probes.next_timeout(),
            self.watches.next_timeout(),
            self.supervisor.next_timeout(),
            self.console.next_timeout(),
            earliest(self.processes.iter().map(ProcessWatch::next_timeout)),
        ];
        self.poller.wait(interests, earliest(timeouts))
    }

    fn gather_news(&mut self, ready: &Ready) {
        self.console.tend();
        if let Some(ended) = self.processes.iter_mut().position(ProcessWatch::has_ended) {
            self.news
                .push(Input::ProcessEnded(self.processes[ended].pid));
            self.processes.clear();
        }
        self.probes.tend(&mut self.news);
        self.watches.tend(ready, &self.probes, &mut self.news);
        self.supervisor.tend();
        self.tend_command();
        self.tend_hook();
        for warning in self.supervisor.take_warnings() {
            self.console.warn(&warning);
        }
        // Asked last and told first, so that no answer that a signal caused is taken at face value.
        if let Some(signal) = signals::interrupt() {
            self.news.insert(0, Input::Interrupted(signal));
        }
    }

    fn tend_command(&mut self) {
        let Some(command) = &mut self.command else {
            return;
        };
        let answer = command.tend(&mut self.supervisor);
        for advice in command.advice.drain(..) {
            self.console.advise(advice);
        }
        if self.config.policy.mode == Mode::Worker && command.runner.output.reader_is_gone() {
            let loss = Loss::ReaderGone;
            self.news.push(Input::OutputLost(
                Reason::Found(loss.reason().into()),
                loss.status(),
            ));
        }
        if let Some(answer) = answer {
            self.answer_command(answer);
        }
    }

    fn answer_command(&mut self, answer: Result<Answer>) {
        let answer = answer.unwrap_or_else(|error| {
            let cause = words::error(&error);
            self.news.push(Input::Failed(cause.clone()));
            match self.config.policy.mode {
                Mode::Worker => Answer::Job(Job::Fatal {
                    reason: Reason::Found(cause),
                    status: OWN_ERROR,
                }),
                Mode::Retry | Mode::Wait => Answer::Found(Finding::new(Truth::Unknown, cause)),
            }
        });
        self.news.push(match answer {
            Answer::Found(finding) => Input::Found(self.probes.count(), finding),
            Answer::Job(job) => Input::JobEnded(job),
        });
    }

    /// The hook's failure is only a warning.
    fn tend_hook(&mut self) {
        let Some(ending) = self.hook.and_then(|job| self.supervisor.take_ending(job)) else {
            return;
        };
        match (ending, &self.config.on_retry) {
            (Err(error), _) => self.news.push(Input::Failed(words::error(&error))),
            (Ok(ending), Some(argv)) if ending.status() != 0 && signals::interrupt().is_none() => {
                self.console
                    .warn(&format!("--on-retry failed: {}", ending.reason(&argv[0])));
            }
            (Ok(_), _) => {}
        }
        self.hook = None;
        self.news.push(Input::HookEnded);
    }
}

fn new_command(command: &CommandConfig, config: &Config) -> Command {
    let (role, output_deadline): (_, Option<Instant>) = match config.policy.mode {
        // A job may begin just before the deadline, and gets its -T from then.
        Mode::Worker => (
            Role::Worker {
                idle_on: command.idle_on.clone(),
            },
            config
                .deadline()
                .zip(command.process.timeout)
                .map(|(deadline, timeout)| deadline + timeout),
        ),
        Mode::Retry | Mode::Wait => (
            Role::Check {
                inverted: command.spec.inverted,
            },
            config.deadline(),
        ),
    };
    let runner = Runner::new(&command.process, output_deadline);
    Command::new(runner, command.rules.clone(), role)
}
