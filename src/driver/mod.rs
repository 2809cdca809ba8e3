//! A run from start to exit. The driver owns the clock, the threads and the watches, and carries
//! out what the lifecycle and the engines decide. `run.rs` has its loop.

mod context;
mod fail_if_warnings;
mod learn_file;
mod plan;
mod pool;
mod probes;
mod results;
mod role;
mod run;
mod service_hints;
mod service_script;
mod services;
mod stage;
mod steps;
mod throttle;
mod turns;
mod turns_file;
mod wait;
mod watches;

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result};

use self::context::RunContext;
use self::learn_file::LearnFile;
use self::role::DetachedRole;
use self::run::Driver;
use crate::config::{Config, ServiceUse, Stage};
use crate::model::{Outcome, Variables};
use crate::process::{describe_ending, program_name};
use crate::report::{Console, ReportDestination, Tone};
use crate::sys::{self, Ending, Events};

/// Gives the exit status. It does not return after a signal, or if a command takes our place.
pub fn run(config: &Config, stages: Vec<Stage>) -> Result<u32> {
    let mut events = Events::new().context("cannot make a pipe")?;
    sys::catch_interrupts().context("cannot set up signals")?;
    let name = config.name.as_deref();
    let mut console = Console::new(config.verbosity, name, config.started).for_run(&config.policy);
    config.warnings.iter().for_each(|text| console.warn(text));
    let status = run_with(config, stages, &mut console, &mut events);
    sys::die_if_interrupted();
    status
}

fn run_with(
    config: &Config,
    stages: Vec<Stage>,
    console: &mut Console,
    events: &mut Events,
) -> Result<u32> {
    let open = |path| ReportDestination::open(path, config.deadline());
    let json = config.report.as_deref().map(open).transpose()?;
    let learn_file = config
        .learn
        .as_deref()
        .and_then(|path| LearnFile::open(path, config.deadline(), console));
    if let Some(work) = &config.plan {
        let checks = stages.last().map(Stage::specs).unwrap_or_default();
        let past = learn_file.as_ref().map(LearnFile::past).unwrap_or_default();
        plan::make(config, checks, &past, work).print(json, config.deadline())?;
        console.flush(config.deadline());
        return Ok(0);
    }

    let role = DetachedRole::take(config, console, events);
    if let DetachedRole::Caller { status } = role {
        return Ok(status);
    }
    let mut driver = Driver::new(
        RunContext::new(config, console),
        role,
        stages,
        learn_file,
        json,
    );
    driver.drive(events);
    let variables = driver.context.variables_of(driver.last_attempt());
    // A command that takes our place must not find a child that it never started.
    driver.context.tree.dismiss_helpers();
    let (outcome, status) = driver.report();
    if let DetachedRole::Holder(holder) = driver.role {
        holder.finish();
    }
    Ok(match (&config.then, &config.services) {
        (Some(argv), ServiceUse::None) if outcome == Outcome::Success => {
            hand_over(argv, &variables, console)
        }
        _ => status,
    })
}

/// Becomes the command that follows the checks. Returns only if that cannot be run.
fn hand_over(argv: &[OsString], variables: &Variables, console: &mut Console) -> u32 {
    let failure = Ending::NeverStarted(sys::exec(argv, variables));
    let (name, reason) = (program_name(&argv[0]), describe_ending(&failure, &argv[0]));
    console.say(Tone::Bad, &format!("{name}: {reason}"));
    console.flush(Some(Instant::now()));
    failure.status()
}
