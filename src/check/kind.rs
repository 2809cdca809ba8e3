//! The kinds of check, and the options of one group that ask for them.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::group::{GroupContext, GroupPlace};
use super::{
    Probe, Settings, command, exited, file, glob, gone, http, log, says, target, tcp, tls, unix,
};
use crate::values;

pub(super) type ProbeList = Vec<Box<dyn Probe>>;

/// A kind of check other than a command.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    File,
    Glob,
    Gone,
    Exited,
    Log,
    Says,
    Tcp,
    Unix,
    For,
    Http,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::File,
        Self::Glob,
        Self::Gone,
        Self::Exited,
        Self::Log,
        Self::Says,
        Self::Tcp,
        Self::Unix,
        Self::For,
        Self::Http,
    ];

    /// As in the report. The option that asks for such a check has the same name.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Glob => "glob",
            Self::Gone => "gone",
            Self::Exited => "exited",
            Self::Log => "log",
            Self::Says => "says",
            Self::Tcp => "tcp",
            Self::Unix => "unix",
            Self::For => "for",
            Self::Http => "http",
        }
    }

    /// A list for each time that the option was given. Only `--for` makes several probes at a time.
    fn probes(self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        let options = group.options;
        match self {
            Self::File => options.file.probes(group),
            Self::Glob => options.glob.probes(group),
            Self::Gone => options.gone.probes(),
            Self::Exited => options.exited.probes(),
            Self::Log => options.log.probes(group),
            Self::Says => options.says.probes(group),
            Self::Tcp => options.tcp.probes(group),
            Self::Unix => options.unix.probes(),
            Self::For => options.target.probes(group),
            Self::Http => options.http.probes(group),
        }
    }
}

/// The flag, for messages.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "--{}", self.name())
    }
}

/// What one group says of its checks: each kind's own options, and then those that kinds share.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
#[command(next_help_heading = "Checks")]
pub struct CheckOptions {
    /// The kind of each check, in the order of the command line.
    #[arg(skip)]
    pub kinds: Vec<Kind>,
    #[command(flatten)]
    pub scripts: command::Scripts,
    #[command(flatten)]
    pub(super) file: file::Options,
    #[command(flatten)]
    glob: glob::Options,
    #[command(flatten)]
    gone: gone::Options,
    #[command(flatten)]
    exited: exited::Options,
    #[command(flatten)]
    log: log::Options,
    #[command(flatten)]
    says: says::Options,
    #[command(flatten)]
    pub(super) tcp: tcp::Options,
    #[command(flatten)]
    unix: unix::Options,
    #[command(flatten)]
    pub(super) target: target::Options,
    #[command(flatten, next_help_heading = "HTTP")]
    pub http: http::Options,
    #[command(flatten, next_help_heading = "TLS")]
    pub(super) tls: tls::Options,
    #[command(flatten, next_help_heading = "When checks pass")]
    pub shared: SharedOptions,
}

/// The options of a group that several kinds of check heed.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct SharedOptions {
    /// A check passes when it would fail, though never when it could not be made
    #[arg(long)]
    pub invert: bool,
    /// Files must hold at least one byte
    #[arg(long)]
    pub non_empty: bool,
    /// Files must be created or changed, and log lines written, after smartdelay started
    #[arg(long)]
    pub fresh: bool,
    /// No process may have the files open for writing
    #[arg(long)]
    pub closed: bool,
    /// Files must have been modified later than FILE, unless that is missing. Repeatable
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = clap::ValueHint::AnyPath)]
    pub newer: Vec<PathBuf>,
    /// --says and --log need N matching lines. In a group with neither, --glob needs N matches
    #[arg(long, value_name = "N", allow_hyphen_values = true, value_parser = values::match_count)]
    pub match_count: Option<u64>,
    /// Ask the group's servers. SQL runs read-only, and must give a row whose first value is not NULL, false
    /// or 0. A Redis command must not give nil, 0 or nothing. With --tcp-reply, TEXT is a line to send
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = values::name)]
    pub query: Vec<String>,
}

/// The checks of one group.
pub struct GroupProbes {
    /// In the order of the command line.
    pub probes: ProbeList,
    /// The group is valid, but unlikely to do what was meant.
    pub warning: Option<String>,
}

impl CheckOptions {
    /// Whether it asks for no check, not even a command.
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.scripts.is_empty()
    }

    pub fn probes(&self, settings: &Settings, place: GroupPlace) -> Result<GroupProbes> {
        // If only the last counted, the check could pass with the first one failing.
        ensure!(
            self.shared.query.len() <= 1,
            "a group takes one --query; put --next between them, and name the server again"
        );
        place
            .fail_if_replies
            .iter()
            .try_for_each(|judge| judge.verify_as_judge_of_replies())?;
        let group = GroupContext::new(self, settings, place);
        #[cfg(feature = "http")]
        group.read_tls_and_http_options()?;
        let mut placed = Vec::new();
        for kind in Kind::ALL {
            let places = (0..self.kinds.len()).filter(|&place| self.kinds[place] == kind);
            placed.extend(places.zip(kind.probes(&group)?));
        }
        placed.sort_by_key(|(place, _)| *place);
        let probes: ProbeList = placed.into_iter().flat_map(|(_, probes)| probes).collect();
        self.refuse_unused_options(&group, &probes)?;
        Ok(GroupProbes {
            probes,
            warning: group
                .query_warning()
                .or_else(|| group.newer_warning())
                .or_else(|| group.warning()),
        })
    }

    /// For a `--fail-if` with no check of its own, which makes no request.
    fn verify_as_judge_of_replies(&self) -> Result<()> {
        ensure!(
            self.http.first_criterion().is_some(),
            "--fail-if needs a check after it, or --http-status, --http-body or --http-json to judge the replies to the checks before it"
        );
        let mut of_checks = self
            .modifiers()
            .into_iter()
            .filter(|(_, kinds)| *kinds != [Kind::Http]);
        let unused = of_checks
            .find_map(|(flag, _)| flag)
            .or(self.http.first_of_request())
            .or(self.tls.first_given());
        match unused {
            Some(flag) => {
                bail!("{flag} has no check after this --fail-if; give it before --fail-if")
            }
            None => Ok(()),
        }
    }

    /// Each option that changes checks, if it was given, with the kinds that heed it.
    fn modifiers(&self) -> Vec<(Option<&'static str>, &'static [Kind])> {
        use Kind::{File, Glob, Http, Log, Says, Tcp};
        let shared = &self.shared;
        vec![
            (shared.non_empty.then_some("--non-empty"), &[File, Glob]),
            (shared.fresh.then_some("--fresh"), &[File, Glob, Log]),
            (shared.closed.then_some("--closed"), &[File, Glob]),
            (shared.newer.first().and(Some("--newer")), &[File, Glob]),
            (
                shared.match_count.and(Some("--match-count")),
                &[Log, Says, Glob],
            ),
            (self.tcp.first_modifier(), &[Tcp]),
            (self.http.first_modifier(), &[Http]),
        ]
    }

    /// Ignoring an option that applies to none of the checks would hide a mistake in a script.
    fn refuse_unused_options(&self, group: &GroupContext, probes: &ProbeList) -> Result<()> {
        // The probes are asked, since `--for` makes checks of other kinds than its own.
        let is_made = |kind: &Kind| {
            probes
                .iter()
                .any(|probe| probe.describe().kind == kind.name())
        };
        ensure!(
            group.place.fail_if_replies.is_empty() || is_made(&Kind::Http),
            "a --fail-if with no check of its own judges HTTP replies, and needs --http in the group before it: put it right after those checks"
        );
        for (flag, kinds) in self.modifiers() {
            if let Some(flag) = flag.filter(|_| !kinds.iter().any(is_made)) {
                let flags: Vec<String> = kinds.iter().map(Kind::to_string).collect();
                bail!("{flag} needs {}", flags.join(" or "));
            }
        }
        ensure!(
            self.shared.query.is_empty() || group.uses_query(),
            "--query needs --for with PostgreSQL, MySQL or Redis, or --tcp with --tcp-reply"
        );
        match self.tls.first_given() {
            Some(flag) if !group.uses_tls() => {
                bail!("{flag} needs --http, or --for with a URL that has TLS, such as rediss://")
            }
            _ => Ok(()),
        }
    }
}

/// Makes one probe of each value.
pub(super) fn each<T, P: Probe + 'static>(
    values: impl IntoIterator<Item = T>,
    new: impl Fn(T) -> Result<P>,
) -> Result<Vec<ProbeList>> {
    let alone = |value| Ok(vec![Box::new(new(value)?) as Box<dyn Probe>]);
    values.into_iter().map(alone).collect()
}
