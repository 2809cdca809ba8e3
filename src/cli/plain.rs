//! The plainest command lines: a COMMAND, with at most its limits and `-q`.
//!
//! Setting up the parser for all of the options takes a tenth of the time that such a run does. So
//! these few are tried first, with the same definitions. On any complaint the whole parser decides.

use std::ffi::OsString;

use clap::Parser;

use super::{Args, LimitArgs};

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

pub(super) fn parse(argv: &[OsString]) -> Option<Args> {
    let mut args = Args::default();
    if !argv.get(1)?.as_encoded_bytes().starts_with(b"-") {
        args.command = argv[1..].to_vec();
        return Some(args);
    }
    let plain = Plain::try_parse_from(argv).ok()?;
    args.command = plain.command;
    args.limits = plain.limits;
    args.report.quiet = plain.quiet;
    Some(args)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const WORDS: [&str; 16] = [
        "-t",
        "-n",
        "-T",
        "-k",
        "-q",
        "-qn",
        "-v",
        "-f",
        "--",
        "--then",
        "--next",
        "--timeout=3",
        "2",
        "-",
        "",
        "true",
    ];

    fn meaning(args: &Args) -> String {
        let LimitArgs {
            timeout,
            max_attempts,
            attempt_timeout,
            kill_after,
            ..
        } = &args.limits;
        format!(
            "{:?}",
            (
                &args.command,
                timeout,
                max_attempts,
                attempt_timeout,
                kill_after,
                args.report.quiet
            )
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_reads_a_line_as_the_whole_parser_does(words in prop::collection::vec(prop::sample::select(&WORDS[..]), 1..6)) {
            let argv: Vec<OsString> = ["smartdelay"].into_iter().chain(words).map(Into::into).collect();
            if let Some(plain) = parse(&argv) {
                prop_assert_eq!(meaning(&plain), meaning(&Args::try_parse_from(&argv).unwrap()));
            }
        }
    }
}
