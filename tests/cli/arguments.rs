//! The command line and the environment: what reaches the command, and what is refused.

use crate::fixture::*;

#[test]
fn arguments_arrive_byte_for_byte() {
    sh(r#"sd -n 2 printf '[%s]' 'a b' '' -t --help -- '$HOME' $'\xff\n'"#)
        .success()
        .stdout(&b"[a b][][-t][--help][--][$HOME][\xff\n]"[..]);
    sh("sd -f . -- printf '[%s]' -- -n")
        .success()
        .stdout("[--][-n]");
}

#[test]
fn values_that_only_unix_rules_out_are_refused() {
    for (script, cause) in [
        ("sd --success-on 256 ran", "outside 0 to 255"),
        ("sd --unix $(printf %0200d 0) -- ran", "too long"),
        ("sd --unix '' -- ran", "is a variable unset?"),
    ] {
        assert_refused(script, cause);
    }
}
