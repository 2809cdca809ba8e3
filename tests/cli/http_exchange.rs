//! What `--http` sends, what it can read, and by which ways it gets there.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;

use crate::fixture::*;
use crate::server::{Port, with_resolver};
use crate::web::{read_head, recording, reply, web};

#[test]
fn a_file_is_read_once_and_sent_as_it_is_every_time() {
    let (port, requests) = recording(&[reply("503", ""), reply("200", "")]);
    sh(&format!(
        r"sd --http localhost:{port} --http-method PUT --http-data @<(printf 'a\r\n\xff')"
    ))
    .success();
    for (head, body) in requests.iter().take(2) {
        assert!(head.starts_with("PUT / "));
        assert_eq!(body, b"a\r\n\xff");
    }
    assert_refused(
        "sd --http localhost:1 --http-data @absent -- ran",
        "--http-data @absent: no such file",
    );
}

#[test]
fn http_is_spoken_over_a_unix_socket() {
    let fixture = Fixture::new();
    let mut run = fixture.waiting("--for http://unix:$PWD/s:/_ping?x --http-body OK");
    let (mut stream, _) = UnixListener::bind(fixture.path("s"))
        .unwrap()
        .accept()
        .unwrap();
    assert!(read_head(&mut stream).starts_with("get /_ping?x http/1.1\nhost: localhost\n"));
    stream.write_all(reply("200", "OK").as_bytes()).unwrap();
    run.finish().success();
}

#[test]
fn a_bare_port_is_on_localhost() {
    // Misread, the number is an address beyond this machine.
    if available("namespaces", "unshare -n ip link set lo up") {
        sh("unshare -n sh -c 'ip link set lo up; sd -n 1 --http 8080/health'")
            .code(1)
            .stderr(contains("http://localhost:8080/health: connection refused"));
    }
}

fn through(proxy: &str, arguments: &str) -> Assert {
    let fixture = Fixture::new();
    fixture.write("resolves", "");
    fixture.sh(&format!(
        "{} all_proxy='{proxy}' sd -n 1 {arguments}",
        with_resolver(&fixture)
    ))
}

#[test]
fn a_proxys_failure_does_not_pass_inverted() {
    for answer in [
        reply("407", ""),
        reply("502", ""),
        reply("403\nX-Squid-Error: x", ""),
        String::new(),
    ] {
        let proxy = format!("localhost:{}", web(&[answer]).port);
        for url in ["http://app.test", "https://app.test"] {
            through(&proxy, &format!("--invert --http {url}"))
                .code(1)
                .stderr(contains("proxy: "));
        }
    }
}

#[test]
fn the_servers_own_status_through_a_proxy_passes_inverted() {
    through(
        &format!("localhost:{}", web(&[reply("404", "")]).port),
        "--invert --http app.test",
    )
    .success();
}

#[test]
fn a_proxy_may_end_in_a_slash_and_have_a_windows_user() {
    let proxy = web(&[reply("200", "")]);
    for user in [r"DOM\user", "DOM%5Cuser"] {
        through(
            &format!("{user}:pw@localhost:{}/", proxy.port),
            "--http app.test",
        )
        .success();
    }
    assert!(
        proxy
            .requests()
            .iter()
            .all(|head| head.contains("basic re9nxhvzzxi6chc="))
    );
}

#[test]
fn socks_is_spoken_in_each_version() {
    /// What the proxy expects, and what it answers.
    type Step = (&'static [u8], &'static [u8]);
    const GRANTED_4: &[u8] = &[0, 0x5A, 0, 0, 0, 0, 0, 0];
    let dialogues: [(&str, &[Step]); 3] = [
        ("socks4", &[(b"\x04\x01\0\x50\x7F\0\0\x01u\0", GRANTED_4)]),
        (
            "socks4a",
            &[(b"\x04\x01\0\x50\0\0\0\x01u\0app.test\0", GRANTED_4)],
        ),
        (
            "socks5",
            &[
                (&[5, 2, 0, 2], &[5, 2]),
                (b"\x01\x01u\x01p", &[1, 0]),
                (
                    &[5, 1, 0, 1, 127, 0, 0, 1, 0, 80],
                    &[5, 0, 0, 3, 1, b'x', 0, 0],
                ),
            ],
        ),
    ];
    for (scheme, dialogue) in dialogues {
        let port = Port::closed().serve(move |mut stream, _| {
            for (expected, answer) in dialogue {
                let mut request = vec![0; expected.len()];
                stream.read_exact(&mut request).unwrap();
                assert_eq!(request, *expected);
                stream.write_all(answer).unwrap();
            }
            assert!(read_head(&mut stream).starts_with("get / "));
            stream.write_all(reply("200", "").as_bytes()).unwrap();
        });
        through(
            &format!("{scheme}://u:p@localhost:{port}"),
            "--http app.test",
        )
        .success();
    }
}
