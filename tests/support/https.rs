//! A loopback HTTPS server, and its certificates.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::fixture::Fixture;
use super::server::Port;
use super::web::{read_head, reply};

pub fn naming(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, host);
    params
}

pub fn as_authority(mut params: CertificateParams) -> CertificateParams {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Serves HTTPS after `preamble` has had the connection.
pub fn serve(certificate: &Certificate, key: &KeyPair, preamble: fn(&mut TcpStream)) -> u16 {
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
pub fn signed(fixture: &Fixture, host: &str, preamble: fn(&mut TcpStream)) -> u16 {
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
