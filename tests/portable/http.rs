//! `--http`.

use std::io::Write;
use std::time::Duration;

use crate::fixture::*;
use crate::support::server::Port;
use crate::support::web::{read_head, reply, web};

fn ok() -> [String; 1] {
    [reply("200", "ok")]
}

#[test]
fn statuses_decide() {
    let port = web(&[reply("503", ""), reply("204", "")]).port;
    assert_eq!(
        history(
            &Fixture::new().report(&format!("--http localhost:{port}")),
            "reason"
        ),
        json!(["status 503", null])
    );
    let port = web(&[reply("401", "")]).port;
    sh(&format!("sd -n 1 --http localhost:{port}"))
        .code(1)
        .stderr(contains("status 401"));
    sh(&format!(
        "sd -n 1 --http localhost:{port} --http-status 200-299,401"
    ))
    .success();
    sh(&format!("sd -n 1 --http localhost:{port} --invert")).success();
}

#[test]
fn the_fast_poll_becomes_the_request() {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let mut run = fixture.waiting(&format!("--http localhost:{}/up", port.number));
    let server = port.serve_http(&ok());
    run.finish().success();
    assert!(server.requests().len() == 1 && server.requests()[0].starts_with("get /up http/1.1\n"));
}

#[test]
fn the_request_is_as_asked() {
    let server = web(&ok());
    let url = format!(
        "'http://me:p%40ss@localhost:{}/a b/é?q=1#part'",
        server.port
    );
    sh(&format!(
        "sd -n 1 --http {url} --http-method post --http-header 'Host: app' --http-header 'X-Key:  k '"
    ))
    .success();
    let request = &server.requests()[0];
    let expected = [
        "post /a%20b/%c3%a9?q=1 http/1.1\n",
        "\nhost: app\n",
        "\nx-key: k\n",
        "\ncontent-length: 0\n",
        "basic bwu6cebzcw==",
    ];
    assert!(
        expected.iter().all(|part| request.contains(part)),
        "{request}"
    );
    sh(&format!(
        "sd -n 1 --http localhost:{0} --http-method HEAD && sd -n 1 --http localhost:{0} --http-method PURGE",
        server.port
    ))
    .success();
}

#[test]
fn the_body_is_searched_up_to_16_mib() {
    let body = |filler: usize| {
        web(&[reply(
            "200",
            &format!("{}\r\nstatus: up", "x".repeat(filler)),
        )])
        .port
    };
    sh(&format!(
        "sd -n 1 --http localhost:{} --http-body '^status: up$'",
        body(15 << 20)
    ))
    .success();
    sh(&format!(
        "sd -n 1 --http localhost:{} --http-body up -T 0",
        body(17 << 20)
    ))
    .code(1)
    .stderr(contains("no line matched"));
    let cut = web(&["HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nup".into()]).port;
    sh(&format!("sd -n 1 --http localhost:{cut} --http-body 'up$'"))
        .code(1)
        .stderr(contains("closed by the peer"));
}

#[test]
fn retry_after_lengthens_the_delay_and_nothing_shortens_it() {
    let by_date =
        "429\nDate: Mon, 01 Jan 2001 00:00:00 GMT\nRetry-After: Mon, 01 Jan 2001 00:00:01 GMT";
    for (head, millis) in [("503\nRetry-After: 2", 2000.0), (by_date, 1000.0)] {
        let port = web(&[reply(head, ""), reply("200", "")]).port;
        let report = Fixture::new().report(&format!(
            "--max-delay 10ms --wake-on . --on-retry 'touch x' --http localhost:{port}"
        ));
        assert_eq!(history(&report, "delay_ms"), json!([millis, null]));
        assert!(report["history"][1]["started_ms"].as_f64().unwrap() >= millis);
    }
    let server = web(&[reply("503\nRetry-After: 99999999999999999999999", "")]);
    sh(&format!("sd -t 2s --http localhost:{}", server.port))
        .code(124)
        .stderr(contains("status 503 (Retry-After "));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn retry_after_holds_up_no_other_check_and_stands_in_for_no_try() {
    let busy = || reply("503\nRetry-After: 3600", "");
    let server = web(&[busy()]);
    sh(&format!(
        "sd --any -d 1ms --http localhost:{} -c 'helper pass-on 3'",
        server.port
    ))
    .success();
    assert_eq!(server.requests().len(), 1);

    let port = web(&[reply("503\nRetry-After: 1", ""), reply("200", "")]).port;
    sh(&format!(
        "sd --any -n 2 -d 1ms -f never --http localhost:{port}"
    ))
    .success();

    let port = web(&[busy(), reply("500", "")]).port;
    sh(&format!(
        "sd -n 1 --stable 50ms --http-status 503 --http localhost:{port}"
    ))
    .code(1);
}

#[test]
fn redirects_are_followed_and_headers_stay_at_their_origin() {
    let other = web(&ok());
    let first = web(&[
        reply("302\nLocation: ../c/./d?x", ""),
        reply(&format!("307\nLocation: //localhost:{}", other.port), ""),
    ]);
    sh(&format!(
        "sd -n 1 --http me:pw@localhost:{}/a/b/ --http-header 'X-Key: k' --http-header 'X-Name: Zoë'",
        first.port
    ))
    .success();
    let [second, third] = [&first.requests()[1], &other.requests()[0]].map(String::clone);
    assert!(
        second.starts_with("get /a/c/d?x ")
            && second.contains("x-key")
            && second.contains("authorization"),
        "{second}"
    );
    assert!(
        !third.contains("x-key") && !third.contains("authorization"),
        "{third}"
    );

    let circle = web(&[reply("301\nLocation: /", "")]);
    sh(&format!("sd -n 1 --http localhost:{}", circle.port))
        .code(1)
        .stderr(contains("more than 10 redirects"));
    assert_eq!(circle.requests().len(), 11);
    sh(&format!(
        "sd -n 1 --http localhost:{} --http-status 301",
        circle.port
    ))
    .success();
}

#[test]
fn a_reply_that_hangs_or_drips_does_not_outlast_the_deadline() {
    for start in ["", "HTTP/1.1 200 OK\r\nX-Slow: ", "HTTP/1.1 200 OK\r\n\r\n"] {
        let port = Port::closed().serve(move |mut stream, _| {
            let mut next = start;
            while stream.write_all(next.as_bytes()).is_ok() && !start.is_empty() {
                std::thread::sleep(Duration::from_millis(20));
                next = "x";
            }
            std::iter::repeat_with(|| read_head(&mut stream)).find(String::is_empty);
        });
        sh(&format!(
            "sd -t 300ms -T 0 --http localhost:{port} --http-body never"
        ))
        .code(124)
        .stderr(contains(": timed out\n"));
        sh(&format!(
            "sd -n 2 -T 100ms --invert --http localhost:{port} --http-body never"
        ))
        .code(1);
    }
}

#[test]
fn no_secret_appears_in_a_message_or_a_report() {
    let ports = [
        web(&[reply("500", "")]),
        web(&[reply("302\nLocation: ftp://u:secret@localhost/?secret", "")]),
        web(&["junk\r\n\r\n".into()]),
    ];
    let mut arguments = ports
        .map(|server| {
            format!(
                "--http 'u:secret@localhost:{}/p?secret' --http-header 'K: secret'",
                server.port
            )
        })
        .to_vec();
    arguments.extend(
        [
            "--http 'http://u:secret@localhost:port/?secret'",
            "--http 'http://u:se/secret@localhost:1/'",
            "--http 'http://u:secret?x@localhost:1/'",
            "--http localhost:1 --http-header 'Bearer secret'",
            "--http localhost:1 --http-header 'K: secret\nx'",
            "--http localhost:1 'http://u:secret@localhost:1/?secret'",
            "--http localhost:1 'u:secret@localhost:1/'",
            "--http localhost:1 'u:secret=x@localhost:1/'",
            "--http localhost:1 'localhost:1/?secret'",
            "--http localhost:1 --http-header Authorization: secret",
            "'--http http://u:secret@localhost:1/' true",
            "--tcp postgres://u:secret@localhost:1/db",
        ]
        .map(String::from),
    );
    for arguments in arguments {
        sh(&format!("sd -v -n 1 --report - {arguments} 2>&1"))
            .code(predicate::in_iter([1, 125]))
            .stdout(contains("smartdelay: ").and(contains("secret").not()));
    }
}

#[test]
fn bad_requests_are_refused_before_waiting() {
    for (arguments, cause) in [
        ("--http ''", "is a variable unset?"),
        ("--http http://:80/", "is a variable unset?"),
        ("--http ftp://localhost", "http or https"),
        ("--http 'http://local host'", "a host name has only"),
        ("--http localhost:0", "1 to 65535"),
        (
            "--http localhost:1 --http-header nocolon",
            "colon is missing",
        ),
        ("--http localhost:1 --http-method 'G T'", "one word"),
        ("--http localhost:1 --http-status 20", "outside 100 to 999"),
        (
            "--http localhost:1 --http-method HEAD --http-body x",
            "does not go with HEAD",
        ),
    ] {
        assert_refused(&format!("sd {arguments} -- ran"), cause);
    }
}
