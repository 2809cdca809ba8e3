//! The completions in the real shells, and the man page in `man`.

use crate::fixture::*;
use crate::terminal::Terminal;

#[test]
fn bash_completes_options_and_values() {
    sh("source <(sd --completions bash)
        try() { COMP_WORDS=(smartdelay \"$@\"); COMP_CWORD=$#; _smartdelay smartdelay \"${@: -1}\" \"${COMP_WORDS[-2]}\"; echo \"${COMPREPLY[*]}\"; }
        try --while; try -s fi")
    .stdout("--while-pid\nfibonacci fixed\n");
}

#[test]
fn fish_completes_options_and_values() {
    if available("fish", "fish --version") {
        sh(r#"fish -c 'sd --completions fish | source; complete -C "smartdelay --while"; complete -C "smartdelay -s fib"'"#)
            .stdout(contains("--while-pid").and(contains("fibonacci")));
    }
}

#[test]
fn zsh_completes_options_and_values() {
    if available("zsh", "zsh --version") {
        let fixture = Fixture::new();
        fixture.sh("sd --completions zsh >_smartdelay").success();
        let mut terminal = Terminal::run(&fixture, "zsh", &["-f"]);
        terminal.send("fpath=($PWD $fpath); autoload compinit; compinit -u; echo re$?ady\n");
        terminal.expect("re0ady");
        terminal.send("smartdelay --sched\tfib\t--while\t");
        terminal.expect("onacci");
        terminal.expect("-pid");
    }
}

#[test]
fn man_shows_the_page_without_a_warning() {
    if available("man", "man --version | grep -q ^man") {
        let sections = [
            "SYNOPSIS",
            "--while-pid",
            "EXAMPLES",
            "EXIT STATUS",
            "ENVIRONMENT",
        ];
        let page = sh("set -o pipefail; sd --man | man --warnings -l -")
            .success()
            .stderr("");
        sections
            .into_iter()
            .fold(page, |page, section| page.stdout(contains(section)));
    }
}
