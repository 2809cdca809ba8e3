//! `--for`'s protocols, with peers that are not what the URL says.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::Duration;

use crate::fixture::*;
use crate::support::server::Port;

const SCHEMES: [&str; 6] = [
    "postgres://u:SECRET@",
    "mysql://u:SECRET@",
    "redis://:SECRET@",
    "mongodb://",
    "amqp://u:SECRET@",
    "grpc://",
];

/// Keeps the connection until the client has left, so that it is not reset.
fn drain(mut stream: TcpStream) {
    let _ = std::io::copy(&mut stream, &mut std::io::sink());
}

fn sending(bytes: impl Into<Vec<u8>>) -> u16 {
    let bytes = bytes.into();
    Port::closed().serve(move |mut stream, _| {
        let _ = stream.write_all(&bytes);
        drain(stream);
    })
}

/// No protocol passes, inverted or not.
fn assert_could_not_be_made(port: u16, options: &str, reason: &str) {
    for scheme in SCHEMES {
        for invert in ["", "--invert"] {
            sh(&format!(
                "sd -n 1 {options} {invert} --for {scheme}localhost:{port}"
            ))
            .code(1)
            .stderr(contains(reason).and(contains("SECRET").not()));
        }
    }
}

#[test]
fn a_refused_connection_passes_inverted() {
    let port = Port::closed();
    for scheme in SCHEMES {
        sh(&format!(
            "sd -n 1 --invert --for {scheme}localhost:{}",
            port.number
        ))
        .success();
    }
}

#[test]
fn the_fast_poll_becomes_the_conversation() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let mut run = fixture.waiting(&format!("--for redis://localhost:{}", port.number));
    port.serve(|mut stream, count| {
        stream
            .write_all(if count == 0 {
                b"+PONG\r\n"
            } else {
                b"-LATE\r\n"
            })
            .unwrap();
        drain(stream);
    });
    run.finish().success();
}

#[test]
fn another_protocol_gets_a_plain_reason() {
    assert_could_not_be_made(
        sending("HTTP/1.1 400 Bad Request\r\n\r\n"),
        "-T 0",
        "the reply is not ",
    );
}

#[test]
fn a_huge_length_is_not_believed() {
    assert_could_not_be_made(sending([0xFF; 64]), "-T 0", "the reply is not ");
    for (url, claim) in [
        ("postgres://u@", &b"NR\x7F\xFF\xFF\xFF"[..]),
        ("mysql://", b"\xFF\xFF\xFF\0"),
        ("amqp://", b"\x01\0\0\x7F\xFF\xFF\xFF"),
        ("redis://", &[b'+'; 9999]),
    ] {
        sh(&format!(
            "sd -n 1 -T 0 --for {url}localhost:{}",
            sending(claim)
        ))
        .code(1)
        .stderr(contains("the reply is not "));
    }
}

#[test]
fn a_peer_that_closes_at_once_does_not_pass_inverted() {
    assert_could_not_be_made(
        Port::closed().serve(|_, _| {}),
        "-T 0",
        "closed by the peer",
    );
}

#[test]
fn a_silent_peer_is_left_at_the_limit() {
    assert_could_not_be_made(sending(""), "-T 50ms", "timed out");
}

#[test]
fn a_peer_that_drips_without_end_is_left_at_the_limit() {
    for (url, start, drop) in [
        ("postgres://u@", &b"N"[..], &b"N\0\0\0\x05\0"[..]),
        ("amqp://", b"", b"\x08\0\0\0\0\0\0\xCE"),
        ("grpc://", b"", b"\0\0\0\x04\0\0\0\0\0"),
        ("mysql://", b"\xFF\xFF\0\0", b"x"),
        ("mongodb://", b"\xFF\xFF\0\0", b"x"),
        ("redis://", b"+", b"x"),
    ] {
        let port = Port::closed().serve(move |mut stream, _| {
            let mut next = start;
            while stream.write_all(next).is_ok() {
                std::thread::sleep(Duration::from_millis(10));
                next = drop;
            }
        });
        sh(&format!("sd -n 1 -T 100ms --for {url}localhost:{port}"))
            .code(1)
            .stderr(contains("timed out"));
    }
}

#[test]
fn a_password_that_the_server_quotes_is_hidden() {
    let port = sending("-ERR 'SEC/RET' is \x1b[1mwrong\r\n");
    sh(&format!(
        "sd -n 1 -v --report - --for redis://:SEC%2FRET@localhost:{port} 2>&1"
    ))
    .code(1)
    .stdout(
        contains("'***' is")
            .and(contains("RET").not())
            .and(contains("\x1b").not()),
    );
}

#[test]
fn a_host_that_hangs_leaves_time_for_the_next() {
    sh(&format!(
        "sd -t 0 -T 1s --for redis://localhost:{},localhost:{}",
        sending(""),
        sending("+PONG\r\n")
    ))
    .success();
}

#[test]
fn a_list_of_hosts_passes_inverted_only_when_all_refuse() {
    let (down, also_down) = (Port::closed(), Port::closed());
    let check = |second| {
        sh(&format!(
            "sd -n 1 --invert --for redis://localhost:{},localhost:{second}",
            down.number
        ))
    };
    check(also_down.number).success();
    check(sending("-LOADING\r\n")).code(1);
}

fn mysql_packet(sequence: u8, payload: &[u8]) -> Vec<u8> {
    [&[payload.len() as u8, 0, 0, sequence], payload].concat()
}

fn mysql_greeting() -> Vec<u8> {
    let parts = [
        b"\x0A8\0\0\0\0\0noncenon\0\0\x82\x2D\0\0\x08\0\x15",
        &[0; 10][..],
        b"cenoncenonce\0mysql_native_password\0",
    ];
    mysql_packet(0, &parts.concat())
}

/// Takes any login, answers pings, and gives each statement the packets that `answer` makes of it.
fn like_mysql(answer: fn(&[u8]) -> &'static [&'static [u8]]) -> u16 {
    Port::closed().serve(move |mut stream, _| {
        stream.write_all(&mysql_greeting()).unwrap();
        let mut packet = [0; 999];
        while let Ok(length @ 5..) = stream.read(&mut packet) {
            let replies = match packet[3..] {
                [0, 3, ..] => answer(&packet[5..length]),
                _ => &[b"\0\0\0\x02\0\0\0".as_slice()],
            };
            for (sequence, reply) in (packet[3] + 1..).zip(replies) {
                let _ = stream.write_all(&mysql_packet(sequence, reply));
            }
        }
    })
}

#[test]
fn a_proxy_that_answers_only_pings_is_not_ready() {
    let port = like_mysql(|_| &[b"\xFF\x29\x23#HY000no backend is up"]);
    sh(&format!("sd -n 1 -T 0 --for mysql://u@localhost:{port}"))
        .code(1)
        .stderr(contains("no backend is up"));
}

#[test]
fn a_database_that_speaks_mysqls_protocol_need_not_know_do() {
    const EOF: &[u8] = b"\xFE\0\0\x02\0";
    let port = like_mysql(|statement| match statement {
        b"SELECT 1" => &[b"\x01", b"\x03def", EOF, b"\x011", EOF],
        _ => &[b"\xFF\x28\x04#42000syntax error"],
    });
    sh(&format!("sd -n 1 -T 0 --for mysql://u@localhost:{port}")).success();
}

#[test]
fn mysql_gets_no_password_over_a_connection_that_is_not_as_asked() {
    let (sender, responses) = std::sync::mpsc::channel();
    let port = Port::closed().serve(move |mut stream, _| {
        stream.write_all(&mysql_greeting()).unwrap();
        let mut response = vec![0; 999];
        let length = stream.read(&mut response).unwrap();
        sender.send(response[36..length].to_vec()).unwrap();
    });
    sh(&format!(
        "sd -n 1 --for mysql://u:SECRET@localhost:{port}?ssl-mode=REQUIRED"
    ))
    .code(1)
    .stderr(contains("has no TLS"));
    assert_eq!(
        responses.recv().unwrap(),
        b"smartdelay\0\0mysql_native_password\0"
    );
}

#[test]
fn a_name_server_that_sends_garbage_gets_a_plain_reason() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((_, client)) = socket.recv_from(&mut query) {
            let _ = socket.send_to(&[&query[..2], b"\x80garbage"].concat(), client);
        }
    });
    sh(&format!("sd -n 1 --invert --for dns://{address}/db.test"))
        .code(1)
        .stderr(contains("the reply is not DNS"));
}

#[test]
fn a_silent_name_server_is_left_at_the_limit() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    sh(&format!(
        "sd -n 1 -T 100ms --invert --for dns://{}/db.test",
        socket.local_addr().unwrap()
    ))
    .code(1)
    .stderr(contains("timed out"));
}

#[test]
fn a_servers_text_stays_text() {
    let text = "##[error]a \u{202E}b ##vso[task.complete]";
    let redis = sending(format!("-ERR {text}\r\n"));
    let greets_and_closes = Port::closed().serve(move |mut stream, _| {
        let _ = stream.write_all(text.as_bytes());
    });
    let web = crate::support::web::web(&[crate::support::web::reply(
        "200",
        &json!({"a": text}).to_string(),
    )])
    .port;
    for check in [
        format!("--for redis://localhost:{redis}"),
        format!("--tcp {greets_and_closes} --tcp-reply never"),
        format!("--http localhost:{web} --http-json a=b"),
        format!("--http localhost:{web} --http-body never"),
    ] {
        let is_obeyed = contains("##[")
            .or(contains("##vso["))
            .or(contains("\u{202E}"));
        sh(&format!("sd -n 1 -vv --report - {check} 2>&1"))
            .code(1)
            .stdout(contains(r"##\[error]a \u{202e}b").and(is_obeyed.not()));
    }
}

#[test]
fn a_greeting_may_have_lines_before_it() {
    for (scheme, greeting) in [
        ("smtp", "220-one\r\n220\r\n"),
        ("ssh", "Welcome\r\nSSH-2.0-x\r\n"),
    ] {
        sh(&format!(
            "sd -n 1 -T 0 --for {scheme}://localhost:{}",
            sending(greeting)
        ))
        .success();
    }
}

#[test]
fn a_greeting_that_refuses_is_the_reason() {
    let port = sending("220-wait\r\n421 too busy\r\n");
    sh(&format!(
        "sd -n 1 -T 0 --invert --for smtp://localhost:{port}"
    ))
    .code(1)
    .stderr(contains(format!("smtp localhost:{port}: 421 too busy")));
}

#[test]
fn a_greeting_without_end_is_not_read_without_end() {
    let port = Port::closed().serve(|mut stream, _| while stream.write_all(b"more\r\n").is_ok() {});
    sh(&format!("sd -n 1 -T 0 --for ssh://localhost:{port}"))
        .code(1)
        .stderr(contains("the reply is not SSH: more"));
}
