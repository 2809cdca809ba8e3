//! What a service's script seems to do. It is a guess from the text, and good only for hints.

#[derive(Debug, PartialEq)]
pub(super) enum Redirected {
    /// And perhaps stderr too.
    Stdout,
    Stderr,
}

/// Of the script's server, which is taken to be its last command that is none of the shell's own.
pub(super) fn redirected_stream(script: &str) -> Option<Redirected> {
    const BUILTINS: [&str; 4] = ["wait", "echo", "printf", "exit"];
    const BLOCK_ENDS: [&str; 5] = ["fi", "done", "esac", "}", ")"];
    let script = script.replace("\\\n", " ").replace(" & ", ";");
    let commands = script.split([';', '\n']).flat_map(|line| line.split("&&"));
    let commands: Vec<_> = commands
        .map(str::trim)
        .filter(|one| !one.is_empty())
        .collect();
    let is_program = |command: &&str| {
        let mut names = command.split(" | ").map(first_word);
        names.any(|name| !BUILTINS.contains(&name) && !BLOCK_ENDS.contains(&name))
    };
    let server_at = commands.iter().rposition(is_program)?;
    let mut server = commands[server_at].to_owned();
    // The redirections of an `exec` hold for all that follows it, and those of a block for all that is in it.
    let execs = commands
        .iter()
        .filter(|command| first_word(command) == "exec");
    let block_ends = commands[server_at..]
        .iter()
        .filter(|command| BLOCK_ENDS.contains(&first_word(command)));
    server.extend(execs.chain(block_ends).copied());
    let redirections = server.replace(">&", "").replace(">>", ">");
    if redirections.replace("2>", "").contains('>') || server.contains("logfile") {
        Some(Redirected::Stdout)
    } else {
        redirections.contains("2>").then_some(Redirected::Stderr)
    }
}

fn first_word(command: &str) -> &str {
    command.split(' ').next().unwrap_or_default()
}

/// The commands before each `&` that puts one in the background.
pub(super) fn background_jobs(script: &str) -> impl Iterator<Item = &str> {
    let is_alone = |&(at, _): &(usize, &str)| {
        !script[..at].ends_with(['&', '>', '<', '|'])
            && script[at + 1..]
                .chars()
                .next()
                .is_none_or(char::is_whitespace)
    };
    let ends = script.match_indices('&').filter(is_alone);
    ends.filter_map(|(at, _)| script[..at].rsplit(['&', ';', '\n', '(']).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_ampersand_ends_a_background_job() {
        let script = "cd app && api --port 1 & web 2>&1 'a&b' &>log; worker &";
        let jobs: Vec<_> = background_jobs(script).map(str::trim).collect();
        assert_eq!(jobs, ["api --port 1", "worker"]);
    }

    #[test]
    fn only_the_servers_own_redirections_count() {
        for (script, stream) in [
            ("mkdir x >/dev/null; server", None),
            ("echo $$ >pid && exec server 2>&1\n", None),
            ("cd app; server >>log 2>&1", Some(Redirected::Stdout)),
            ("exec >log; server", Some(Redirected::Stdout)),
            ("server >log &\nwait", Some(Redirected::Stdout)),
            (
                "if true; then server >log; fi; echo ended",
                Some(Redirected::Stdout),
            ),
            ("server >log \\\n --port 80", Some(Redirected::Stdout)),
            ("{ setup; server; } >log", Some(Redirected::Stdout)),
            ("{ setup; } >/dev/null; server", None),
            ("echo y | server >log", Some(Redirected::Stdout)),
            ("server & echo $! >pid; wait", None),
            ("server 2>>log", Some(Redirected::Stderr)),
        ] {
            assert_eq!(redirected_stream(script), stream, "{script}");
        }
    }
}
