//! dnsmasq.

use std::sync::LazyLock;

use super::{Server, installed};
use crate::fixture::*;

const DNSMASQ: &str = "/usr/sbin/dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts \
    --listen-address=127.0.0.1 --bind-interfaces --local=/test/ --host-record=db.test,192.0.2.1 \
    --host-record=six.test,2001:db8::1 --cname=alias.test,db.test --mx-host=mail.test,db.test \
    --srv-host=_db._tcp.test,db.test,5432 --txt-record=note.test,text --dns-rr=zone.test,2,026462047465737400";

fn is_installed() -> bool {
    installed("dnsmasq", "/usr/sbin/dnsmasq")
}

fn shared() -> Option<&'static Server> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let script = format!(
            "long=$(printf %0250d 0); touch hosts
{DNSMASQ} --port=$P --txt-record=long.test,$long,$long,$long --addn-hosts=$PWD/hosts & echo $! >pid"
        );
        Server::start(&script, "KILL").once_it_says("started")
    });
    is_installed().then(|| &*SERVER)
}

#[test]
fn an_address_of_either_family_is_the_default() {
    let Some(server) = shared() else { return };
    for name in ["db.test", "six.test.", "alias.test"] {
        server.assert_ready(&format!("dns://localhost:$P/{name}"));
    }
}

#[test]
fn each_type_is_found() {
    let Some(server) = shared() else { return };
    for query in [
        "db.test?type=a",
        "six.test?type=AAAA",
        "alias.test?type=CNAME",
        "mail.test?type=MX",
        "zone.test?type=NS",
        "_db._tcp.test?TYPE=SRV",
        "note.test?type=TXT",
    ] {
        server.assert_ready(&format!("dns://127.0.0.1:$P/{query}"));
    }
}

#[test]
fn a_reply_too_long_for_a_datagram_is_fetched_over_tcp() {
    let Some(server) = shared() else { return };
    server.assert_ready("dns://127.0.0.1:$P/long.test?type=TXT");
}

#[test]
fn a_missing_record_passes_inverted_and_a_refused_query_does_not() {
    let Some(server) = shared() else { return };
    for query in ["absent.test", "db.test?type=MX", "alias.test?type=AAAA"] {
        server.assert_ready(&format!("dns://127.0.0.1:$P/{query} --invert"));
    }
    server.assert_waits("dns://127.0.0.1:$P/elsewhere.example --invert", "REFUSED");
}

#[test]
fn a_record_is_waited_for() {
    let Some(server) = shared() else { return };
    let mut run = server.begin("sd -t 0 --for dns://127.0.0.1:$P/late.test");
    run.await_stderr("no such record");
    server
        .sh("await pid; echo 192.0.2.2 late.test >hosts; kill -HUP $(cat pid)")
        .success();
    run.finish().success();
}

#[test]
fn with_no_server_named_the_systems_is_asked() {
    let script = format!(
        "sd -n 1 --invert --for dns:db.test && exit 9
{DNSMASQ} --local=/db/ 2>log & sd -t 0 --log log started
sd -n 1 -T 0 --for dns:db --for dns:mail.test?type=MX
sd -n 1 -T 0 --invert --for dns:absent.test. --for dns:db?type=A"
    );
    in_a_namespace("search test\nnameserver 127.0.0.1\n", &script);
}

#[test]
fn an_alias_into_another_zone_is_a_record() {
    if !is_installed() {
        return;
    }
    let script = "/usr/sbin/dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --port=$P \
        --listen-address=127.0.0.1 --bind-interfaces --auth-server=ns.shop.test,127.0.0.1 --auth-zone=shop.test \
        --cname=www.shop.test,shop.cdn.example &";
    let server = Server::start(script, "KILL").once_it_says("started");
    let url = "dns://127.0.0.1:$P/www.shop.test";
    server.assert_ready(url);
    server.assert_waits(&format!("{url} --invert"), "has a record");
    for options in ["", "--invert"] {
        server.assert_waits(&format!("{url}?type=TXT {options}"), "it is an alias");
    }
}

/// Runs `script` with a network and an `/etc/resolv.conf` of its own.
fn in_a_namespace(resolv_conf: &str, script: &str) {
    if !is_installed() || !available("namespaces", "unshare -nm ip link set lo up") {
        return;
    }
    let fixture = Fixture::new();
    fixture.write("resolv.conf", resolv_conf);
    let setup = "set -e; ip link set lo up; mount --bind resolv.conf /etc/resolv.conf";
    fixture.write("script", format!("{setup}\n{script}"));
    fixture.sh("unshare -nm bash script").success();
}

#[test]
fn an_ipv6_address_counts_on_a_machine_with_only_ipv4() {
    let script = format!(
        "ip address add 192.0.2.9/24 dev lo; {DNSMASQ} 2>log & sd -t 0 --log log started
sd -n 1 -T 0 --for dns:six.test"
    );
    in_a_namespace("nameserver 127.0.0.1\n", &script);
}

#[test]
fn a_name_server_may_be_link_local() {
    let script = format!(
        "ip address add fe80::1/64 dev lo nodad; {DNSMASQ} --interface=lo 2>log & sd -t 0 --log log started
sd -n 1 -T 0 --for dns:mail.test?type=MX"
    );
    in_a_namespace("nameserver fe80::1%lo\n", &script);
}
