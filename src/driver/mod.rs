//! A run from start to exit. The driver owns the clock, the threads and the watches, and carries
//! out what the engine orders.

mod context;
mod history;
mod plan;
mod pool;
mod probes;
mod sequence;
mod services;
mod stage;
mod start;
mod throttle;
mod watches;

use std::ffi::OsString;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};

use self::context::RunContext;
use self::history::History;
use crate::cli;
use crate::config::{Config, Stage};
use crate::model::{CommandRecord, Outcome, Variables, words};
use crate::process::{self, Ending, Launch};
use crate::report::{self, Console, Destination, Lifecycle, Summary, Tone};
use crate::sys::{Poller, signals, spawn};

/// Gives the exit status. It does not return after a signal, or if a command takes our place.
pub fn run(config: &Config, stages: Vec<Stage>) -> Result<u8> {
    let mut poller = Poller::new().context("cannot set up signals")?;
    let name = config.name.as_deref();
    let mut console = Console::new(config.verbosity, name, config.started, &config.policy);
    config.warnings.iter().for_each(|text| console.warn(text));
    let status = run_with(config, stages, &mut console, &mut poller);
    signals::die_if_interrupted();
    status
}

fn run_with(
    config: &Config,
    stages: Vec<Stage>,
    console: &mut Console,
    poller: &mut Poller,
) -> Result<u8> {
    let open = |path| Destination::open(path, config.deadline());
    let json = config.report.as_deref().map(open).transpose()?;
    let history = config
        .learn
        .as_deref()
        .and_then(|path| History::open(path, config.deadline(), console));
    let past = history.as_ref().map(History::past).unwrap_or_default();
    if let Some(work) = &config.plan {
        let checks = stages.last().map(Stage::specs).unwrap_or_default();
        plan::make(config, checks, &past, work).print(json, config.deadline(), poller)?;
        console.flush(poller);
        return Ok(0);
    }

    let stage_count = stages.len();
    let mut context = RunContext::new(config, console, poller);
    let waited = sequence::wait(&mut context, stages, &past);
    let mut summary = Summary {
        outcome: signals::interrupt().map_or(waited.outcome, Outcome::Interrupted),
        name: config.name.clone(),
        mode: config.policy.mode,
        schedule: config.schedule,
        started_at: SystemTime::now() - config.started.elapsed(),
        record: waited.record,
        checks: waited.checks,
        elapsed: config.started.elapsed(),
        never_started: waited.never_started,
        lifecycle: None,
        hints: waited.hints,
    };
    if summary.outcome != Outcome::Success {
        let wake_on = config.wake_on.iter();
        summary
            .hints
            .extend(wake_on.filter_map(|path| report::hints::about_wake_on(path)));
        summary.hints.extend(context.services.stop_match_hint());
        summary
            .hints
            .extend(context.services.silence_hint(&summary.checks));
        summary
            .hints
            .extend(cli::misplaced_options(&config.unseparated));
    }
    if let (Outcome::Success, Some(history), Some(readiness)) =
        (&summary.outcome, history, waited.readiness)
    {
        history.add(readiness, context.console);
    }
    let attempt = summary.record.attempts.max(1);
    let own_variables = vec![process::attempt_variable(attempt)];
    if config.starts_services {
        run_and_stop(
            &mut context,
            own_variables.clone(),
            stage_count,
            &mut summary,
        );
    }
    let variables = [
        std::mem::take(&mut context.supervisor.variables),
        own_variables,
    ]
    .concat();
    drop(context);

    let journal = config.journal.as_deref();
    let (outcome, status) = report::close(summary, json, journal, console, poller);
    Ok(match &config.then {
        Some(argv) if outcome == Outcome::Success && !config.starts_services => {
            hand_over(argv, &variables, console, poller)
        }
        _ => status,
    })
}

/// With `--start`: runs COMMAND as a child if the wait has succeeded, and then stops the services.
fn run_and_stop(
    context: &mut RunContext,
    variables: Variables,
    stages: usize,
    summary: &mut Summary,
) {
    context.services.end_wait();
    let mut lifecycle = Lifecycle {
        stages,
        ..Lifecycle::default()
    };
    let config = context.config;
    if let (Outcome::Success, Some(argv)) = (&summary.outcome, &config.then) {
        let began = Instant::now();
        match context.run(Launch::new(argv, variables)) {
            Ok(ending) => {
                summary.never_started = matches!(ending, Ending::NeverStarted(_));
                lifecycle.command = Some(command_record(&argv[0], ending, began));
            }
            Err(error) => summary.outcome = Outcome::Error(words::error(&error)),
        }
    }
    lifecycle.signal = signals::interrupt();
    let status = lifecycle.status(&summary.outcome);
    lifecycle.stopping = context.stop_services(summary.record.attempts.max(1), status);
    lifecycle.services = context.services.records();
    lifecycle.signal = signals::interrupt();
    summary.lifecycle = Some(lifecycle);
}

fn command_record(program: &OsString, ending: Ending, began: Instant) -> CommandRecord {
    // It was given our signal, and what it made of that is its status.
    let ending = match ending {
        Ending::Stopped {
            exit: Some(exit), ..
        } => Ending::Exited(exit),
        ending => ending,
    };
    CommandRecord {
        name: process::program_name(program),
        status: ending.status(),
        reason: ending.reason(program),
        took: began.elapsed(),
    }
}

/// Becomes the command that follows the checks. Returns only if that cannot be run.
fn hand_over(
    argv: &[OsString],
    variables: &Variables,
    console: &mut Console,
    poller: &mut Poller,
) -> u8 {
    let failure = Ending::NeverStarted(spawn::exec(argv, variables));
    let name = process::program_name(&argv[0]);
    console.say(Tone::Bad, &format!("{name}: {}", failure.reason(&argv[0])));
    console.flush_in_a_hurry(poller);
    failure.status()
}
