//! The prose of `-h`, `--help` and the man page.

mod topics;

pub use topics::{TOPICS, Topic};

pub const ABOUT: &str =
    "Retry a command, wait until something is ready, or start services for a command";

pub const USAGE: &str = "\
smartdelay [OPTIONS] COMMAND...
       smartdelay [OPTIONS] CHECK... [-- COMMAND...]
       smartdelay [OPTIONS] --start SCRIPT CHECK... -- COMMAND...
       smartdelay [OPTIONS] --name NAME --start SCRIPT CHECK... --detach
       smartdelay [OPTIONS] --supervise COMMAND...
       smartdelay --stop|--status|--logs [NAME...]
       smartdelay [OPTIONS] --worker COMMAND...
       smartdelay --help [retry|files|servers|services|schedules|worker|reports]";

pub const DESCRIPTION: &str = "\
An attempt tries every check. If it fails, the schedule picks a delay and the next attempt follows, until a \
limit ends the run. A line on stderr then reports the outcome and the timing.

A lone command is retried, 10 times by default. Other checks are waited for, 60s by default; all but -c may \
be repeated, and all must pass in the same attempt. A COMMAND after them runs once they have, in \
smartdelay's place. With --start it runs as a child, and the services are stopped after it. A worker polls with its command for good, at a pace that follows the load.

DUR is a duration such as 500ms, 1.5s or 1m30s; a bare number is seconds. CODES is a list such as \
1,7,20-29. SCRIPT is run by /bin/sh, or on Windows by cmd.exe, unless it is that of --bash. \
REGEX has the syntax of Rust's regex crate, or is plain text under -F, and is matched line by line.";

/// Fits 24 lines of 80 columns, with a line left for the prompt.
pub const SUMMARY: &str = include_str!("summary.txt");

/// A heading, and its terms with their meanings.
pub type Section = (&'static str, &'static [(&'static str, &'static str)]);

pub const SECTIONS: [Section; 3] = [
    (
        "Examples",
        &[
            (
                "smartdelay -n 5 -T 30s git fetch",
                "Try five times, for at most 30 seconds each.",
            ),
            (
                "smartdelay --triage npm ci",
                "Outlast an outage, but stop at once if a package does not exist.",
            ),
            (
                "smartdelay -t 2m --log server.log listening --stop-match panicked",
                "Wait for a line in a log.",
            ),
            (
                "smartdelay --for postgres://app@db/app --for redis://cache -- ./migrate",
                "Wait until a database and a cache answer, then run once.",
            ),
            (
                "smartdelay --http 8080/health --http-json status=UP --next --invert --tcp 9000",
                "Wait for a service to be up, and for another port to be closed.",
            ),
            (
                "smartdelay --file out/_SUCCESS --fail-if --file out/_FAILED",
                "Wait for a job, and give up as soon as it has failed.",
            ),
            (
                "smartdelay --start 'npm run dev' --for http://localhost:5173 -- npm run e2e",
                "Start a server, wait for it, run the tests, and stop it.",
            ),
            (
                "smartdelay --name db --start 'postgres -D data' --for postgres://localhost --detach",
                "Start a server, wait for it, and leave it running until smartdelay --stop.",
            ),
            (
                "smartdelay --supervise make -j test",
                "Run make, and stop whatever it detaches. A crash fails the run.",
            ),
            (
                "smartdelay --worker --idle-on 3 --wake-on spool ./send-one",
                "Drain a folder, for good.",
            ),
            (
                "xargs -P 20 -n 1 smartdelay --share api.turns ./upload <items",
                "Let parallel runs find the pace that a server allows.",
            ),
            ("smartdelay --plan -d 1s -n 8", "See the delays."),
        ],
    ),
    (
        "Exit status",
        &[
            ("0", "Success."),
            (
                "the command's",
                "The attempts ran out, a rule stopped them, or COMMAND ran after the checks. 128 + N for signal N.",
            ),
            (
                "1",
                "The same with no failing status to pass on, or --fail-if was met, or a --while-pid process ended, or a service failed.",
            ),
            (
                "124",
                "The deadline passed, or the last attempt's command timed out.",
            ),
            ("125", "A usage error, or smartdelay itself failed."),
            ("126, 127", "The command cannot be run, or is not found."),
            (
                "the signal",
                "On a signal such as INT or TERM smartdelay stops the command, reports, and dies of it.",
            ),
        ],
    ),
    (
        "Environment",
        &[
            (
                "SMARTDELAY_TIMEOUT, _ATTEMPT_TIMEOUT, _SCHEDULE, _DELAY, _MAX_DELAY, _JITTER",
                "Defaults for those options, except in a worker. Ignored if empty or at odds with a flag.",
            ),
            ("SMARTDELAY_MAX_ATTEMPTS", "The default for -n in a retry."),
            ("SMARTDELAY_TRIAGE", "1 turns --triage on in a retry."),
            ("SMARTDELAY_JOURNAL", "The default for --journal."),
            (
                "SMARTDELAY_DIR",
                "The folder of detached services, in place of .smartdelay.",
            ),
            ("SMARTDELAY_QUIET", "1 makes -q the default."),
            (
                "SMARTDELAY_ATTEMPT",
                "Set for commands: the number of the attempt, from 1.",
            ),
            (
                "SMARTDELAY_STATUS",
                "Set for --on-retry and --teardown: the last status.",
            ),
            (
                "SMARTDELAY_MATCH_NAME",
                "Set for what follows: the text of the group (?<NAME>...) in --says or --log.",
            ),
            (
                "SMARTDELAY_FILE",
                "Set for what follows: the first match, by name, that passed the first --glob.",
            ),
            ("NO_COLOR", "Turns colour off."),
            (
                "TMPDIR",
                "Where held input and output go once they pass 1 MiB.",
            ),
            (
                "http_proxy, https_proxy, all_proxy, no_proxy",
                "As for curl. Never used for loopback.",
            ),
            (
                "PGHOST, PGPORT, PGDATABASE, PGUSER, PGPASSWORD, PGPASSFILE, PGSSLMODE and more of libpq's; MYSQL_PWD, REDISCLI_AUTH",
                "Stand in for what a URL of --for leaves out, as for that server's own client.",
            ),
            (
                "SSL_CERT_FILE, SSL_CERT_DIR",
                "Stand in for the system's root certificates.",
            ),
        ],
    ),
];

/// The sections, laid out as clap lays out options.
pub(super) fn appendix() -> String {
    let section = |(heading, terms): Section| {
        let terms = terms
            .iter()
            .map(|(term, meaning)| format!("  {term}\n          {meaning}\n"));
        format!("{heading}:\n{}", terms.collect::<String>())
    };
    SECTIONS.map(section).join("\n")
}
