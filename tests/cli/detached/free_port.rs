//! `--free-port`. A test that changes the machine's reservations has a /tmp of its own.

use std::collections::BTreeSet;

use crate::fixture::*;

fn ports(run: &Assert) -> Vec<u16> {
    let stdout = String::from_utf8_lossy(&run.get_output().stdout);
    stdout.lines().map(|line| line.parse().unwrap()).collect()
}

/// Runs `script` with an empty /tmp and a network of its own, where `$sd` is the binary.
fn alone(script: &str) -> Option<Assert> {
    let prepare = "ip link set lo up && mount -t tmpfs tmpfs /tmp";
    let fixture = Fixture::new();
    fixture.write("script", format!("{prepare} && sd=./copy && {script}"));
    let run = format!("cp {} copy; unshare -mn bash script", binary());
    available(
        "namespaces and ip",
        &format!("unshare -mn sh -c '{prepare}'"),
    )
    .then(|| fixture.sh(&run))
}

/// Reserves, as of `when`, every port but 20000 and 20001.
fn reserve_all_but_two(when: &str) -> String {
    format!("seq 20002 32767 | sed \"s/$/ $(date -d '{when}' +%s)000000/\" >/tmp/smartdelay-ports")
}

#[test]
fn no_two_calls_are_given_the_same_port() {
    // By chance alone, this many would share one in 19 runs out of 20.
    let given = ports(&sh("seq 280 | xargs -P 8 -I @ sd --free-port"));
    assert_eq!(given.into_iter().collect::<BTreeSet<_>>().len(), 280);
}

#[test]
fn a_port_that_is_taken_in_either_family_is_passed_over() {
    if !available("python3", "/usr/bin/python3 -c 1") {
        return;
    }
    let take = r#"/usr/bin/python3 -c 'import os, socket
taken = [socket.create_server(("127.0.0.1", 20000)), socket.create_server(("::1", 20001), family=socket.AF_INET6)]
exit(os.waitstatus_to_exitcode(os.system("./copy --free-port")))'"#;
    if let Some(run) = alone(&format!("{} && {take}", reserve_all_but_two("now"))) {
        run.code(125)
            .stderr(contains("no port from 20000 to 32767 is free"));
    }
}

#[test]
fn a_reservation_ends_after_a_minute() {
    let thrice = "$sd --free-port && $sd --free-port && $sd --free-port";
    if let Some(run) = alone(&format!(
        "{} && {thrice}",
        reserve_all_but_two("61 seconds ago")
    )) {
        assert_eq!(ports(&run).len(), 3);
    }
}

#[test]
fn users_share_their_reservations() {
    let as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let script =
        format!("$sd --free-port && {as_nobody} $sd --free-port && wc -l </tmp/smartdelay-ports");
    if let Some(run) = alone(&script) {
        assert_eq!(ports(&run.stderr(""))[2], 2);
    }
}

#[test]
fn a_link_in_place_of_the_reservations_is_not_followed() {
    let script = "echo 7 >mine; ln -s $PWD/mine /tmp/smartdelay-ports; $sd --free-port && cat mine";
    if let Some(run) = alone(script) {
        assert_eq!(
            ports(&run.stderr(contains("another call may be given the same port")))[1],
            7
        );
    }
}
