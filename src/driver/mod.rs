//! A run from start to exit. The driver owns the clock, the threads and the watches, and carries
//! out what the engine orders.

mod history;
mod live;
mod plan;
mod pool;
mod probes;
mod watches;

use std::ffi::OsString;

use anyhow::{Context, Result};

use self::history::History;
use self::live::Live;
use crate::check::command::Role;
use crate::config::{Check, Config};
use crate::engine::Engine;
use crate::model::{CheckSpec, Outcome, Reason, Source, Standing, TIMED_OUT, words};
use crate::process::{self, Ending, Loss};
use crate::report::{self, Console, Destination, Summary, Tone};
use crate::schedule::Schedule;
use crate::sys::{Poller, signals, spawn};

/// Gives the exit status. It does not return after a signal, or if a command takes our place.
pub fn run(config: &Config, checks: Vec<Check>) -> Result<u8> {
    let mut poller = Poller::new().context("cannot set up signals")?;
    let mut console = Console::new(config.verbosity, config.started, &config.policy);
    config.warnings.iter().for_each(|text| console.warn(text));
    let status = run_with(config, checks, &mut console, &mut poller);
    signals::die_if_interrupted();
    status
}

fn run_with(
    config: &Config,
    checks: Vec<Check>,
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
    let command = config.command.iter().map(|command| command.spec.clone());
    let specs: Vec<CheckSpec> = checks
        .iter()
        .map(|check| check.spec.clone())
        .chain(command)
        .collect();
    if let Some(work) = &config.plan {
        let plan = plan::make(config, specs, &past, work);
        plan.print(json, config.deadline(), poller)?;
        console.flush(false, poller);
        return Ok(0);
    }

    let mut engine = Engine::new(config.policy, Schedule::new(config.schedule, &past), specs);
    let mut live = Live::new(config, checks, console, poller);
    let outcome = live.drive(&mut engine);
    let mut standings: Vec<Standing> = engine.standings().into_iter().cloned().collect();
    let never_started = live
        .command
        .as_ref()
        .is_some_and(|command| command.never_started);
    let outcome = release_output(outcome, &mut standings, live);
    if let (Outcome::Success, Some(history), Some(readiness)) =
        (&outcome, history, engine.readiness())
    {
        history.add(readiness, console);
    }
    let summary = Summary {
        outcome: signals::interrupt().map_or(outcome, Outcome::Interrupted),
        mode: config.policy.mode,
        schedule: config.schedule,
        record: engine.record(),
        checks: standings,
        elapsed: config.started.elapsed(),
        never_started,
    };
    let outcome = report::close(summary, json, console, poller);
    Ok(match (&outcome, &config.then) {
        (Outcome::Success, Some(argv)) => {
            hand_over(argv, engine.record().attempts, console, poller)
        }
        _ => outcome.status(),
    })
}

/// Sends the output that was held to the end. A success whose output does not arrive is none.
fn release_output(outcome: Outcome, standings: &mut [Standing], live: Live) -> Outcome {
    let standing = standings
        .last_mut()
        .filter(|last| last.spec.source == Source::Command);
    let (Some(mut command), Some(standing)) = (live.command, standing) else {
        return outcome;
    };
    let is_check = matches!(command.role, Role::Check { .. });
    let succeeded = outcome == Outcome::Success && is_check && standing.passes();
    match command.runner.output.release(succeeded, live.poller) {
        Err(error) => Outcome::Error(words::error(&error)),
        Ok(Some(loss)) if outcome == Outcome::Success => {
            standing.failure = Some(Reason::Found(loss.reason().into()));
            match loss {
                Loss::Cut => Outcome::Timeout(TIMED_OUT),
                Loss::ReaderGone => Outcome::Stopped(loss.status()),
            }
        }
        Ok(_) => outcome,
    }
}

/// Becomes the command that follows the checks. Returns only if that cannot be run.
fn hand_over(argv: &[OsString], attempt: u64, console: &mut Console, poller: &mut Poller) -> u8 {
    let failure = Ending::NeverStarted(spawn::exec(argv, attempt));
    let name = process::program_name(&argv[0]);
    console.say(Tone::Bad, &format!("{name}: {}", failure.reason(&argv[0])));
    console.flush(true, poller);
    failure.status()
}
