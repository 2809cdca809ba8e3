//! `--http` over TLS.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::fixture::*;
use crate::server::{Port, with_resolver};
use crate::web::{read_head, reply};

fn naming(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, host);
    params
}

fn as_authority(mut params: CertificateParams) -> CertificateParams {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Serves HTTPS after `preamble` has had the connection.
fn serve(certificate: &Certificate, key: &KeyPair, preamble: fn(&mut TcpStream)) -> u16 {
    let (chain, key) = (
        vec![certificate.der().clone()],
        key.serialize_der().try_into().unwrap(),
    );
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = Arc::new(
        config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    Port::closed().serve(move |mut stream, _| {
        preamble(&mut stream);
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        read_head(&mut stream);
        let _ = stream.write_all(reply("200", "ok").as_bytes());
    })
}

/// A server for `host` whose authority's certificate is in `ca.pem`.
fn signed(fixture: &Fixture, host: &str, preamble: fn(&mut TcpStream)) -> u16 {
    let (authority, signing_key, key) = (
        as_authority(naming("authority")),
        KeyPair::generate().unwrap(),
        KeyPair::generate().unwrap(),
    );
    fixture.write("ca.pem", authority.self_signed(&signing_key).unwrap().pem());
    serve(
        &naming(host)
            .signed_by(&key, &Issuer::new(authority, signing_key))
            .unwrap(),
        &key,
        preamble,
    )
}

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
    let junk =
        "printf -- '-----BEGIN CERTIFICATE-----\\nAAAA\\n-----END CERTIFICATE-----\\n' >ca.pem";
    for (setup, cause) in [
        (":", "no such file"),
        ("echo text >ca.pem", "no PEM certificate"),
        (junk, "damaged"),
    ] {
        assert_refused(
            &format!("{setup}; sd --http https://localhost:1 --ca-cert ca.pem -- ran"),
            cause,
        );
    }
}

#[test]
fn https_goes_through_a_proxys_tunnel() {
    let connect: fn(&mut TcpStream) = |stream| {
        assert!(read_head(stream).starts_with("connect app.test:443 "));
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    };
    let socks: fn(&mut TcpStream) = |stream| {
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert!(stream.read(&mut [0; 300]).unwrap() > 0);
            stream.write_all(answer).unwrap();
        }
    };
    for (scheme, preamble) in [("http", connect), ("socks5h", socks)] {
        let fixture = Fixture::new();
        let proxy = format!(
            "{} https_proxy={scheme}://localhost:{}",
            with_resolver(&fixture),
            signed(&fixture, "app.test", preamble)
        );
        fixture
            .sh(&format!(
                "{proxy} sd -n 1 -T 0 --http https://app.test --ca-cert ca.pem"
            ))
            .success();
    }
}
