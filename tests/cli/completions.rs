//! The completions, by pressing Tab in the real shells.

use crate::fixture::*;
use crate::terminal::Terminal;

const PWSH: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/target/servers/powershell/bin/pwsh"
);
const BASH_COMPLETION: &str = "/usr/share/bash-completion/bash_completion";

/// What is typed after `smartdelay`, before a Tab and an X; and the last arguments that result, between bars.
type Case = (&'static str, &'static str);

const OPTIONS: &[Case] = &[
    ("--no-w", "--no-watch|X"),
    ("-q --for db:5432 --http-json a=b --tri", "--triage|X"),
    ("--file a --next --file b --nex", "--next|X"),
];
const FIXED_VALUES: &[Case] = &[
    ("-s fib", "fibonacci|X"),
    ("-qs fib", "fibonacci|X"),
    ("--schedule=fib", "--schedule=fibonacci|X"),
    ("--help sch", "schedules|X"),
    ("--signal IN", "INT|X"),
    ("--completions pow", "powershell|X"),
    ("--stop ap", "api|X"),
    ("--logs api ca", "api|cache|X"),
];
const FILES: &[Case] = &[
    ("--file da", "data/X"),
    ("--file my", "my file.csv|X"),
    ("-qf data/in", "data/inner|X"),
    ("--log my", "my file.csv|X"),
];
/// No file is offered for a value that is none.
const NOTHING: &[Case] = &[("-t my", "myX"), ("--log app.log my", "myX")];
const COMMAND_NAMES: &[Case] = &[
    ("fetche", "fetcher|X"),
    ("-n3 -qt 5 --stall=1 --plan fetche", "fetcher|X"),
    ("--for db:5432 -- fetche", "fetcher|X"),
    ("--log app.log up --then fetche", "fetcher|X"),
    ("--then -- fetche", "fetcher|X"),
    ("./data/in", "./data/inner|X"),
];
const COMMAND_ARGUMENTS: &[Case] = &[
    ("fetcher --re", "--remote|X"),
    ("-n 3 fetcher -t 5 --re", "--remote|X"),
    ("--for db:5432 --expect a=b -- fetcher --re", "--remote|X"),
    ("--expect fetcher --then fetcher --re", "--remote|X"),
    ("--supervise smartdelay -s fib", "fibonacci|X"),
    ("-n 3 record my", "my file.csv|X"),
    ("-- record -- da", "data/X"),
    ("record --tri", "--triX"),
];
const IN_EVERY_SHELL: [&[Case]; 6] = [
    OPTIONS,
    FIXED_VALUES,
    FILES,
    NOTHING,
    COMMAND_NAMES,
    COMMAND_ARGUMENTS,
];
/// These need the syntax of a Unix shell, or a file to be completed within a word.
const IN_UNIX_SHELLS: &[Case] = &[
    ("--file=da", "--file=data/X"),
    ("--file 'my f", "my file.csv|X"),
    (r"--file my\ f", "my file.csv|X"),
];
/// fish shows a completion the file of a redirection as if it were an argument.
const REDIRECTION: Case = ("2>errors --tri", "--triage|X");
/// zsh adds no space, which would end the script.
const SCRIPT: Case = ("--start fetche", "fetcher|X");

/// Has files to complete, the shell's script in `script`, and a `smartdelay` that only notes its arguments.
fn folder_for(shell: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.program("record", r#"IFS='|'; echo "|$*" >>calls"#);
    fixture.program("fetcher", "");
    let prepare = format!(
        "set -e; sd --completions {shell} >script; ln -sf record ../bin/smartdelay; mkdir data .smartdelay
        touch data/inner 'my file.csv' .smartdelay/{{api,cache}}.log; chmod +x data/inner"
    );
    fixture.sh(&prepare).success();
    fixture
}

fn assert_completed(cases: &[Case], calls: &str) {
    assert_eq!(calls.lines().count(), cases.len(), "{calls}");
    let mut wrong: Vec<_> = cases.iter().zip(calls.lines()).collect();
    wrong.retain(|((_, expected), call)| !call.ends_with(&format!("|{expected}")));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Types `setup` and then each case into an interactive shell.
fn assert_tab_completes(command: &[&str], setup: &str, cases: &[Case]) {
    let fixture = folder_for(command[0]);
    let mut terminal = Terminal::run(&fixture, command[0], &command[1..]);
    terminal.send(&format!("{setup}; touch ready\n"));
    fixture.await_file("ready");
    for (done, (typed, _)) in cases.iter().enumerate() {
        terminal.send(&format!("smartdelay {typed}\tX\n"));
        until(typed, || fixture.lines("calls") > done);
    }
    assert_completed(cases, &fixture.read("calls"));
}

fn in_unix_shells_and(more: &[Case]) -> Vec<Case> {
    [&IN_EVERY_SHELL.concat(), IN_UNIX_SHELLS, more].concat()
}

fn in_bash() -> Vec<Case> {
    in_unix_shells_and(&[REDIRECTION, SCRIPT])
}

fn assert_bash_completes(before: &str, cases: &[Case]) {
    let fetcher =
        r#"_fetcher() { [[ $1 == fetcher ]] && COMPREPLY=($(compgen -W --remote -- "$2")); }"#;
    let setup = format!("{before}; . ./script; {fetcher}; complete -F _fetcher fetcher");
    assert_tab_completes(&["bash", "--norc"], &setup, cases);
}

#[test]
fn in_bash_alone() {
    assert_bash_completes("set -u", &in_bash());
}

#[test]
fn in_bash_with_the_package_of_completions() {
    if available("bash-completion", &format!("ls {BASH_COMPLETION}")) {
        assert_bash_completes(&format!(". {BASH_COMPLETION}"), &in_bash());
    }
}

/// The bash of macOS lacks these builtins. There a file is offered where nothing else is.
#[test]
fn in_a_bash_without_the_builtins_of_version_4() {
    let mut cases = in_bash();
    cases.retain(|case| !NOTHING.contains(case));
    let older = "BASH_COMPAT=3.2; enable -n compopt mapfile readarray";
    assert_bash_completes(older, &cases);
}

#[test]
fn bash_uses_a_commands_list_of_words() {
    let cases = [("-n 3 record be", "beta|X")];
    assert_bash_completes("complete -W 'alpha beta' record", &cases);
}

#[test]
fn bash_keeps_the_option_where_an_equals_sign_divides_no_words() {
    assert_bash_completes("COMP_WORDBREAKS=${COMP_WORDBREAKS/=}", FIXED_VALUES);
}

fn assert_zsh_completes(setup: &str, cases: &[Case]) {
    if available("zsh", "zsh --version") {
        let fetcher = "_fetcher() { compadd -- --remote }; compdef _fetcher fetcher";
        assert_tab_completes(&["zsh", "-f"], &format!("{setup}; {fetcher}"), cases);
    }
}

#[test]
fn in_zsh_from_its_path_of_functions() {
    let setup = "mv script _smartdelay; fpath=($PWD $fpath); autoload compinit; compinit -u";
    assert_zsh_completes(setup, &in_unix_shells_and(&[REDIRECTION]));
}

#[test]
fn in_zsh_when_it_is_sourced() {
    assert_zsh_completes("autoload compinit; compinit -u; . ./script", OPTIONS);
}

#[test]
fn in_fish() {
    if available("fish", "fish --version") {
        let setup = "source script; complete -c fetcher -l remote";
        assert_tab_completes(
            &["fish", "--no-config"],
            setup,
            &in_unix_shells_and(&[SCRIPT]),
        );
    }
}

/// PowerShell's line editor needs a terminal that answers it, so this does with a completion what Tab would.
const POWERSHELLS_TAB: &str = r#"
Set-StrictMode -Version Latest
Get-Content -Raw script | Invoke-Expression
Register-ArgumentCompleter -Native -CommandName fetcher -ScriptBlock { if ($args[0] -eq '--re') { '--remote' } }
foreach ($line in Get-Content lines) {
    $completion = TabExpansion2 $line $line.Length
    foreach ($match in $completion.CompletionMatches | Select-Object -First 1) {
        $ending = if ($match.ResultType -eq 'ProviderContainer') { '/' } else { ' ' }
        if ($line.EndsWith(" $($match.CompletionText)")) { break }
        $line = $line.Substring(0, $completion.ReplacementIndex) + $match.CompletionText + $ending
    }
    Invoke-Expression "${line}X"
}"#;

#[test]
fn in_powershell() {
    if !available("PowerShell", &format!("ls {PWSH}")) {
        return;
    }
    let fixture = folder_for("powershell");
    let cases = IN_EVERY_SHELL.concat();
    let line = |(typed, _): &Case| format!("smartdelay {typed}\n");
    fixture.write("lines", cases.iter().map(line).collect::<String>());
    fixture.write("tab.ps1", POWERSHELLS_TAB);
    let quietly = "POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off";
    fixture
        .sh(&format!("{quietly} {PWSH} -NoProfile -File tab.ps1"))
        .success()
        .stderr("");
    // It begins every relative path with `./`.
    let without_dots: Vec<Case> = (cases.iter())
        .map(|(typed, expected)| (*typed, expected.trim_start_matches("./")))
        .collect();
    assert_completed(&without_dots, &fixture.read("calls").replace("|./", "|"));
}
