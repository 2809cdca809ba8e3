//! `--fail-if` with what only a shell or a link can set up.

use crate::fixture::*;

#[test]
fn a_check_that_cannot_be_made_gets_one_warning() {
    sh("ln -s loop loop; sd -n 3 -d 1ms -f never --fail-if -f loop 2>&1 | grep -c 'warning: --fail-if file loop cannot be checked: '")
        .stdout("1\n");
}

#[test]
fn its_command_has_neither_the_rules_nor_the_streams_of_the_run() {
    sh("echo input | sd --success-on 1 --expect input -c 'cat; false' --fail-if -c 'cat; echo asked; false'")
        .stdout("input\n")
        .stderr(contains("asked"));
}

#[test]
fn a_command_that_cannot_be_run_ends_the_wait() {
    sh("sd -f never --fail-if -c no-such-program")
        .code(127)
        .stderr(contains("--fail-if sh"));
}
