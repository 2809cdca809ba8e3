//! The options for services that outlive the line that started them.

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::model::OnCrash;
use crate::values;

/// What `--supervise` goes with.
const OF_SUPERVISE: [&str; 8] = [
    "command",
    "on_crash",
    "timeout",
    "kill_after",
    "verbose",
    "name",
    "report",
    "journal",
];

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct DetachArgs {
    /// With --start and --name, in place of COMMAND: exit once the checks pass, and leave the services
    /// running, with their output in NAME.log
    #[arg(long)]
    pub detach: bool,
    /// Run COMMAND once, and stop all that is detached below it, however it ends
    #[arg(long)]
    pub supervise: bool,
    /// When a service crashes once it is ready, fail stops COMMAND and exits 1 [default: warn; under
    /// --supervise: fail]
    #[arg(long, value_name = "ACTION", value_parser = on_crash())]
    pub on_crash: Option<OnCrash>,
}

fn on_crash() -> impl TypedValueParser<Value = OnCrash> {
    PossibleValuesParser::new(["fail", "warn"]).map(|action| match &*action {
        "fail" => OnCrash::Fail,
        _ => OnCrash::Warn,
    })
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ServiceCommandArgs {
    /// Stop these detached services, or all, newest first. Exits 1 if one had crashed
    #[arg(long, value_name = "NAME", num_args = 0.., value_parser = values::service_name)]
    stop: Option<Vec<String>>,
    /// Print a table of these detached services, or all. Exits 0 only if they are running
    #[arg(long, value_name = "NAME", num_args = 0.., value_parser = values::service_name)]
    status: Option<Vec<String>>,
    /// Print the logs of these detached services, or all, and follow them until all have ended
    #[arg(long, value_name = "NAME", num_args = 0.., value_parser = values::service_name)]
    logs: Option<Vec<String>>,
    /// Print a port that is free on loopback, and that no other call is given for a minute
    #[arg(long)]
    free_port: bool,
}

/// What is done in place of a run. No names means all.
#[derive(Debug, PartialEq)]
pub enum ServiceCommand {
    Stop(Vec<String>),
    Status(Vec<String>),
    Logs(Vec<String>),
    FreePort,
}

impl ServiceCommandArgs {
    /// Also refuses what does not go with it.
    pub(super) fn command(
        self,
        parser: &Command,
        matches: &ArgMatches,
    ) -> Result<Option<ServiceCommand>> {
        let (id, command) = match (self.stop, self.status, self.logs) {
            (Some(names), ..) => ("stop", ServiceCommand::Stop(names)),
            (_, Some(names), _) => ("status", ServiceCommand::Status(names)),
            (.., Some(names)) => ("logs", ServiceCommand::Logs(names)),
            _ if self.free_port => ("free_port", ServiceCommand::FreePort),
            _ => return Ok(None),
        };
        refuse_others(id, &[], parser, matches)?;
        Ok(Some(command))
    }
}

impl DetachArgs {
    pub(super) fn verify(&self, parser: &Command, matches: &ArgMatches) -> Result<()> {
        match self.supervise {
            true => refuse_others("supervise", &OF_SUPERVISE, parser, matches),
            false => Ok(()),
        }
    }
}

/// Refuses any option beside the one with this `id`, but for `-q` and those that are `allowed`.
fn refuse_others(id: &str, allowed: &[&str], parser: &Command, matches: &ArgMatches) -> Result<()> {
    let is_unwanted = |other: &str| {
        ![id, "quiet"].contains(&other)
            && !allowed.contains(&other)
            && matches.value_source(other) == Some(ValueSource::CommandLine)
    };
    let mut options = parser.get_arguments();
    let Some(other) = options.find(|option| is_unwanted(option.get_id().as_str())) else {
        return Ok(());
    };
    let other_id = other.get_id().as_str();
    let other = match (other.get_long(), other.get_short()) {
        (Some(long), Some(short)) => format!("--{long} (-{short})"),
        (Some(long), None) => format!("--{long}"),
        (None, _) => "a COMMAND".into(),
    };
    let advice = match (id, other_id) {
        ("status" | "logs" | "stop", "name") => &format!("; write --{id} NAME"),
        ("status", _) => {
            "; it takes only the names of services. For the status of a reply, use --http-status"
        }
        ("logs", _) => {
            "; it takes only the names of services, and always follows. To wait for a line, use --log PATH REGEX"
        }
        ("stop", _) => {
            "; it takes only the names of services. To stop retrying, use --stop-on or --stop-match"
        }
        ("supervise", "shell" | "bash") => "; to run a script, write --supervise sh -c SCRIPT",
        ("supervise", _) => {
            "; give that option to a second smartdelay, as in --supervise smartdelay -n 3 COMMAND"
        }
        _ => "",
    };
    bail!(
        "--{} does not go with {other}{advice}",
        id.replace('_', "-")
    )
}
