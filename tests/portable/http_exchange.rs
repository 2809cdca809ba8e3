//! What `--http` sends, what it can read, and by which ways it gets there.

use std::io::Write;

use crate::fixture::*;
use crate::support::server::Port;
use crate::support::web::{read_head, recording, reply, web};

#[test]
fn data_is_posted() {
    let (port, requests) = recording(&[reply("200", "")]);
    sh(&format!("sd -n 1 --http localhost:{port} --http-data a=1")).success();
    let (head, body) = requests.recv().unwrap();
    assert!(
        head.starts_with("POST / ") && head.contains("x-www-form-urlencoded"),
        "{head}"
    );
    assert_eq!(body, b"a=1");
}

#[test]
fn data_may_come_from_stdin() {
    let (port, requests) = recording(&[reply("200", "")]);
    Fixture::new()
        .pipe_into(
            &format!("sd -n 1 --http localhost:{port} --http-data @-"),
            "x",
        )
        .success();
    assert_eq!(requests.recv().unwrap().1, b"x");
}

#[test]
fn data_follows_a_307_but_not_a_303() {
    let (port, requests) = recording(&[
        reply("307\nLocation: /b", ""),
        reply("303\nLocation: /c", ""),
        reply("200", ""),
    ]);
    sh(&format!("sd -n 1 --http localhost:{port} --http-data x")).success();
    let bodies: Vec<Vec<u8>> = requests.try_iter().map(|(_, body)| body).collect();
    assert_eq!(bodies, [&b"x"[..], b"x", b""]);
}

#[test]
fn replies_are_read_as_leniently_as_curl_reads_them() {
    for answer in [
        reply(&format!("200{}", "\nX: y".repeat(130)), "up"),
        reply("200\nX: folded\n over two lines", "up"),
        reply("200\nnot a header\nX : y", "up"),
        format!("HTTP/1.1 103 Early Hints\r\n\r\n{}", reply("200", "up")),
        "HTTP/1.0 200\n\nup".into(),
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\nu\r\n1\r\np\r\n0\r\n\r\n"
            .into(),
    ] {
        sh(&format!(
            "sd -n 1 --http localhost:{} --http-body '^up$'",
            web(&[answer]).port
        ))
        .success();
    }
}

#[test]
fn headers_without_end_are_given_up_on() {
    let port = web(&[reply(&format!("200\nX: {}", "y".repeat(300_000)), "")]).port;
    sh(&format!("sd -n 1 -T 0 --http localhost:{port}"))
        .code(1)
        .stderr(contains("larger than 256 KiB"));
}

/// "up", in one chunk, after these headers.
fn chunked(headers: &str) -> String {
    format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n1\r\nu\r\n1\r\np\r\n0\r\n\r\n")
}

#[test]
fn a_body_that_cannot_be_read_never_passes() {
    for headers in [
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: GZIP\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Encoding: identity\r\nContent-Encoding: gzip",
    ] {
        let port = web(&[chunked(headers)]).port;
        for options in [
            "--http-body up",
            "--invert --http-body down",
            "--invert --http-json a",
        ] {
            sh(&format!("sd -n 1 --http localhost:{port} {options}"))
                .code(1)
                .stderr(contains("compressed (gzip)"));
        }
        sh(&format!("sd -n 1 --http localhost:{port}")).success();
    }
}

#[test]
fn a_second_transfer_encoding_line_counts() {
    let port = web(&[chunked(
        "Transfer-Encoding: identity\r\nTransfer-Encoding: chunked",
    )])
    .port;
    sh(&format!("sd -n 1 --http localhost:{port} --http-body ^up$")).success();
}

#[test]
fn a_location_in_latin_1_keeps_its_bytes() {
    let (port, requests) = recording(&[reply("200", "")]);
    let first = Port::closed().serve(move |mut stream, _| {
        read_head(&mut stream);
        let start = format!("HTTP/1.1 302 Found\r\nLocation: http://localhost:{port}/caf");
        let _ = stream.write_all(&[start.as_bytes(), b"\xE9\r\n\r\n"].concat());
    });
    sh(&format!("sd -n 1 --http localhost:{first}")).success();
    assert!(requests.recv().unwrap().0.starts_with("GET /caf%E9 "));
}

#[test]
fn a_body_that_is_sent_on_to_another_origin_keeps_its_type_and_no_other_header() {
    let (port, requests) = recording(&[reply("200", "")]);
    let (first, _requests) = recording(&[reply(
        &format!("308\nLocation: http://localhost:{port}/"),
        "",
    )]);
    sh(&format!(
        "sd -n 1 --http localhost:{first} --http-data '[]' --http-header 'Content-Type: application/json' --http-header 'Key: SECRET'"
    ))
    .success();
    let (head, body) = requests.recv().unwrap();
    assert!(
        head.contains("content-type: application/json") && !head.contains("SECRET"),
        "{head}"
    );
    assert_eq!(body, b"[]");
}

#[test]
fn a_failure_behind_a_redirect_names_the_redirect() {
    let dead = Port::closed();
    let origin = format!("http://localhost:{}", dead.number);
    let port = web(&[reply(&format!("302\nLocation: {origin}/SECRET"), "")]).port;
    sh(&format!("sd -n 1 --http localhost:{port}"))
        .code(1)
        .stderr(contains(format!(
            "it redirects to {origin}: connection refused"
        )));
}

#[test]
fn a_host_name_beyond_ascii_is_told_its_other_form() {
    assert_refused("sd --http http://bücher.test/ -- ran", "xn--");
    let port = web(&[reply("302\nLocation: http://bücher.test/", "")]).port;
    sh(&format!("sd -n 1 --invert --http localhost:{port}"))
        .code(1)
        .stderr(contains("a redirect with a bad location").and(contains("xn--")));
}

#[test]
fn a_compressed_body_is_named_as_the_cause() {
    let server = web(&[reply("200\nContent-Encoding: gzip", "\x1f\x08")]);
    sh(&format!(
        "sd -n 1 --http localhost:{} --http-body up",
        server.port
    ))
    .code(1)
    .stderr(contains("compressed (gzip)"));
    assert!(server.requests()[0].contains("accept-encoding: identity"));
}

#[test]
fn a_location_loses_its_dots_and_a_lone_fragment_keeps_the_query() {
    let port = Port::closed();
    let absolute = format!("302\nLocation: http://localhost:{}/a/../b?q", port.number);
    let server = port.serve_http(&[
        reply(&absolute, ""),
        reply("302\nLocation: #f", ""),
        reply("200", ""),
    ]);
    sh(&format!("sd -n 1 --http localhost:{}", server.port)).success();
    assert!(
        server.requests()[1..]
            .iter()
            .all(|head| head.starts_with("get /b?q "))
    );
}
