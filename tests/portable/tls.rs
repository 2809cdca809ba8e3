//! `--http` over TLS.

use rcgen::{Certificate, KeyPair};

use crate::fixture::*;
use crate::support::https::{as_authority, naming, serve, signed};

#[test]
fn an_untrusted_certificate_fails_until_it_is_trusted() {
    let fixture = Fixture::new();
    let port = signed(&fixture, "localhost", |_| {});
    let sd = format!("sd -n 2 -T 0 --http https://localhost:{port} --http-body ok");
    fixture
        .sh(&sd)
        .code(1)
        .stderr(contains("after 2 attempts").and(contains("issuer is not trusted")));
    fixture.sh(&format!("{sd} --invert")).code(1);
    fixture
        .sh(&format!(
            "{sd} --ca-cert ca.pem && {sd} --insecure && SSL_CERT_FILE=ca.pem {sd}"
        ))
        .success();
    fixture
        .sh(&format!(
            "sd -n 1 --http https://127.0.0.1:{port} --ca-cert ca.pem"
        ))
        .code(1)
        .stderr(contains("not valid for name"));

    let from_windows = format!("\u{FEFF}{}", fixture.read("ca.pem").replace('\n', "\r\n  "));
    fixture.write(
        "ca.pem",
        from_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    fixture.sh(&format!("{sd} --ca-cert ca.pem")).success();
}

#[test]
fn a_certificate_made_by_openssl_req_is_trusted_only_as_itself_and_while_valid() {
    let (fixture, key) = (Fixture::new(), KeyPair::generate().unwrap());
    let check = |served: &Certificate, trusted: &Certificate, host: &str| {
        fixture.write("ca.pem", trusted.pem());
        fixture.sh(&format!(
            "sd -n 1 -T 0 --http https://{host}:{} --ca-cert ca.pem",
            serve(served, &key, |_| {})
        ))
    };
    let mut params = as_authority(naming("localhost"));
    let (own, other) = (
        params.self_signed(&key).unwrap(),
        params.self_signed(&KeyPair::generate().unwrap()).unwrap(),
    );
    check(&own, &own, "localhost").success();
    check(&own, &own, "127.0.0.1")
        .code(1)
        .stderr(contains("not valid for name"));
    check(&own, &other, "localhost")
        .code(1)
        .stderr(contains("not trusted"));
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = params.self_signed(&key).unwrap();
    check(&expired, &expired, "localhost")
        .code(1)
        .stderr(contains("has expired"));
}

#[test]
fn a_bad_certificate_file_is_refused_before_waiting() {
    let junk = "echo '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----' >ca.pem";
    for (setup, cause) in [
        ("true", &*no_such_file()),
        ("echo text >ca.pem", "no PEM certificate"),
        (junk, "damaged"),
    ] {
        assert_refused(
            &format!("{setup}; sd --http https://localhost:1 --ca-cert ca.pem -- ran"),
            cause,
        );
    }
}
