//! The man page, in `man`.

use crate::fixture::*;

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
