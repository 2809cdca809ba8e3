//! The plainest command lines: a COMMAND, with at most its limits and `-q`.
//!
//! Setting up the parser for all of the options takes a tenth of the time that such a run does. So
//! these few are tried first, with the same definitions. On any complaint the whole parser decides.

use std::ffi::OsString;

use clap::Parser;

use super::{CommandLine, GroupArgs, LimitArgs, RunArgs, Separator, before_dashes};

#[derive(Parser)]
#[command(args_override_self = true, disable_help_flag = true)]
struct Plain {
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    limits: LimitArgs,
    #[arg(short, long)]
    quiet: bool,
}

pub(super) fn parse(argv: &[OsString]) -> Option<CommandLine> {
    let mut run = RunArgs::default();
    let command = if argv.get(1)?.as_encoded_bytes().starts_with(b"-") {
        let plain = Plain::try_parse_from(argv).ok()?;
        run.limits = plain.limits;
        run.report.quiet = plain.quiet;
        plain.command
    } else {
        argv[1..].to_vec()
    };
    Some(CommandLine {
        run,
        groups: vec![GroupArgs::default()],
        separator: before_dashes(argv, &command).and(Some(Separator::Dashes)),
        command,
        warnings: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cli::{Request, parse_any};

    /// Whole options come often enough for most lines to be plain, and the rest are there to confuse.
    const PHRASES: &str = "-t 2|-n 3|-T1s|-k 0|--stall 1|--while-pid 7|--timeout=3|-q|--quiet|-qn 4|\
        true|true|true|true|--|--|-t|-n|-v|-f|-h|-V|--then|--next|2|-|";

    fn command_lines() -> impl Strategy<Value = Vec<OsString>> {
        let phrase = prop::sample::select(PHRASES.split('|').collect::<Vec<_>>());
        prop::collection::vec(phrase, 1..7).prop_map(|phrases| {
            let words = phrases.into_iter().flat_map(|phrase| phrase.split(' '));
            ["smartdelay"]
                .into_iter()
                .chain(words)
                .map(Into::into)
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, max_global_rejects: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_gives_the_same_data_as_the_whole_parser(argv in command_lines()) {
            let plain = parse(&argv).map(|line| Request::Run(Box::new(line)));
            prop_assume!(plain.is_some());
            prop_assert_eq!(plain, parse_any(&argv).ok());
        }
    }
}
