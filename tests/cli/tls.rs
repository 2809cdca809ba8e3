//! `--http` over TLS, through a proxy.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::fixture::*;
use crate::server::with_resolver;
use crate::support::https::signed;
use crate::web::read_head;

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
