//! A run from start to report, and what its two loops share.

mod pause;
mod retry;
mod worker;

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use self::pause::{Pause, Span};
use self::retry::Retry;
use self::worker::Worker;
use crate::check::command::CommandCheck;
use crate::check::set::{Checks, Standing};
use crate::config::Config;
use crate::context::Context;
use crate::history::History;
use crate::model::Mode;
use crate::model::words;
use crate::model::{Outcome, TIMED_OUT};
use crate::process::{self, Ending, Loss};
use crate::report::{self, Destination, Record, Summary, Tone};
use crate::schedule::Schedule;
use crate::sys::{earliest, signals, spawn};

pub fn run(config: &Config, probes: Vec<crate::config::Check>) -> Result<u8> {
    let started = config.started;
    let json = config
        .report
        .as_deref()
        .map(Destination::open)
        .transpose()?;
    let mut context = Context::new(config, started).context("cannot set up signals")?;
    let history = config
        .learn
        .as_deref()
        .and_then(|path| History::open(path, &mut context.console));
    let schedule = Schedule::new(
        config.schedule,
        &history.as_ref().map(History::past).unwrap_or_default(),
    );
    if let Some(work) = &config.plan {
        report::plan::print(work, schedule, json, config, &mut context)?;
        return Ok(signals::exit(0));
    }

    let pause = Pause::new(config, &mut context);
    let mut run = Run {
        config,
        context,
        schedule,
        pause,
        record: Record::default(),
        json,
    };
    let outcome = match &config.command {
        Some(spec) if config.policy.mode == Mode::Worker => {
            run.work(CommandCheck::new(&spec.process, &spec.rules))
        }
        _ => run.retry(Checks::new(config, probes), history),
    };
    Ok(match (&outcome, &config.then) {
        (Outcome::Success, Some(argv)) => run.hand_over(argv),
        _ => signals::exit(outcome.status()),
    })
}

struct Run<'a> {
    config: &'a Config,
    context: Context,
    schedule: Schedule,
    pause: Pause,
    record: Record,
    json: Option<Destination>,
}

impl Run<'_> {
    fn retry(&mut self, mut checks: Checks, history: Option<History>) -> Outcome {
        let mut retry = Retry::new(self, &mut checks);
        let (outcome, readiness) = (
            retry
                .run()
                .unwrap_or_else(|error| Outcome::Error(words::error(&error))),
            retry.readiness,
        );
        let loss = checks.release(matches!(outcome, Outcome::Success), &mut self.context);
        if let (Outcome::Success, Some(history)) = (&outcome, history) {
            history.add(readiness, &mut self.context.console);
        }
        self.close(
            outcome,
            loss,
            checks.standings().collect(),
            checks.never_started(),
        )
    }

    fn work(&mut self, mut command: CommandCheck) -> Outcome {
        let mut standing = command.standing();
        let outcome = Worker::new(self, &mut command, &mut standing)
            .run()
            .unwrap_or_else(|error| Outcome::Error(words::error(&error)));
        let loss = command.runner.output.release(false, &mut self.context);
        self.close(outcome, loss, vec![&standing], command.never_started)
    }

    /// `loss` is what became of the output that was held to the end.
    fn close(
        &mut self,
        outcome: Outcome,
        loss: Result<Option<Loss>>,
        checks: Vec<&Standing>,
        never_started: bool,
    ) -> Outcome {
        let outcome = match (signals::interrupt(), loss, outcome) {
            (Some(signal), ..) => Outcome::Interrupted(signals::model(signal)),
            (_, Err(error), _) => Outcome::Error(words::error(&error)),
            (_, Ok(Some(Loss::Cut)), Outcome::Success) => Outcome::Timeout(TIMED_OUT),
            (_, Ok(Some(loss)), Outcome::Success) => Outcome::Stopped(loss.status()),
            (.., outcome) => outcome,
        };
        self.record.waiting = self.pause.slept;
        let summary = Summary {
            outcome,
            record: &self.record,
            checks,
            elapsed: self.elapsed(),
            never_started,
        };
        report::close(summary, self.json.take(), self.config, &mut self.context)
    }

    /// Becomes the command that follows the checks. Returns only if that cannot be run.
    fn hand_over(self, argv: &[std::ffi::OsString]) -> u8 {
        let Self {
            mut context,
            pause,
            record,
            ..
        } = self;
        drop(pause);
        let failure = Ending::NeverStarted(spawn::exec(argv, record.attempts));
        context.console.say(
            Tone::Bad,
            &format!("{}: {}", words::program(&argv[0]), failure.reason(&argv[0])),
        );
        context.flush(true);
        failure.status()
    }

    fn elapsed(&self) -> Duration {
        self.context.started.elapsed()
    }

    /// Records an attempt that has just ended. With no `reason` it passed.
    fn add_attempt(&mut self, began: Instant, reason: Option<String>) {
        self.record
            .add(began - self.context.started, began.elapsed(), reason);
    }

    fn hook(&mut self) -> Result<()> {
        let Some(argv) = &self.config.on_retry else {
            return Ok(());
        };
        let began = Instant::now();
        let ran = process::run_hook(argv, self.record.attempts, &mut self.context);
        self.record.running += began.elapsed();
        ran
    }

    /// A pause of `delay` from now, that ends by `latest`, and that `--wake-on` cannot cut below `least`.
    fn span(&self, delay: Duration, least: Duration, latest: Option<Instant>) -> Span {
        let now = Instant::now();
        let until = earliest([Some(now + delay), latest]).unwrap_or(now);
        Span {
            until,
            wake_from: Some(now + least.max(self.config.schedule.delay)),
        }
    }
}
