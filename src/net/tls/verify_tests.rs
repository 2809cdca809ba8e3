//! The verifier shows webpki an altered copy of a certificate. These tests hold that nothing else
//! gets through that way, whether or not the certificate is marked as a CA.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use rustls::pki_types::{CertificateDer, UnixTime};

use super::certificate::without_ca_mark;
use super::reason;
use super::verify::{Verifier, Verify};

const MARKS: [IsCa; 2] = [
    IsCa::Ca(BasicConstraints::Unconstrained),
    IsCa::ExplicitNoCa,
];

fn naming(host: &str, is_ca: IsCa) -> CertificateParams {
    let mut params = CertificateParams::new([host.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, host);
    params.is_ca = is_ca;
    params
}

fn valid_between(
    first_year: i32,
    last_year: i32,
    mut params: CertificateParams,
) -> CertificateParams {
    params.not_before = date_time_ymd(first_year, 1, 1);
    params.not_after = date_time_ymd(last_year, 1, 1);
    params
}

struct Authority {
    params: CertificateParams,
    key: KeyPair,
}

impl Authority {
    fn new() -> Self {
        Self {
            params: naming("authority", IsCa::Ca(BasicConstraints::Unconstrained)),
            key: KeyPair::generate().unwrap(),
        }
    }

    fn root(&self) -> CertificateDer<'static> {
        self.params.self_signed(&self.key).unwrap().into()
    }

    fn root_valid_between(&self, first_year: i32, last_year: i32) -> CertificateDer<'static> {
        let params = valid_between(first_year, last_year, self.params.clone());
        params.self_signed(&self.key).unwrap().into()
    }

    fn sign(&self, params: CertificateParams) -> CertificateDer<'static> {
        let issuer = Issuer::from_params(&self.params, &self.key);
        let key = KeyPair::generate().unwrap();
        params.signed_by(&key, &issuer).unwrap().into()
    }
}

/// The reason, if a server for "db" is refused with `own`.
fn refusal(own: &[u8], roots: &[CertificateDer<'static>]) -> Option<String> {
    let verifier = Verifier::new(Verify::Host, roots.to_vec());
    let verdict = verifier.verify(&own.into(), &[], &"db".try_into().unwrap(), UnixTime::now());
    Some(reason::finding(&verdict.err()?).reason.to_string())
}

fn assert_refused(own: &[u8], root: CertificateDer<'static>, cause: &str) {
    let reason = refusal(own, &[root]).expect("it was accepted");
    assert!(reason.contains(cause), "{reason}");
}

#[test]
fn a_sound_certificate_is_accepted() {
    let authority = Authority::new();
    for mark in MARKS {
        let own = authority.sign(naming("db", mark));
        assert_eq!(refusal(&own, &[authority.root()]), None);
    }
}

#[test]
fn a_change_to_any_byte_is_refused() {
    let authority = Authority::new();
    let roots = [authority.root()];
    for mark in MARKS {
        let own = authority.sign(naming("db", mark));
        for place in 0..own.len() {
            for flipped_bits in [0x01, 0xFF] {
                let mut changed = own.to_vec();
                changed[place] ^= flipped_bits;
                assert!(refusal(&changed, &roots).is_some(), "byte {place}");
            }
        }
    }
}

#[test]
fn the_copy_that_webpki_is_shown_is_refused_from_a_server() {
    let authority = Authority::new();
    let own = authority.sign(naming("db", MARKS[0]));
    assert_refused(&without_ca_mark(&own), authority.root(), "signature");
}

#[test]
fn one_outside_its_dates_is_refused() {
    let authority = Authority::new();
    for mark in MARKS {
        let expired = authority.sign(valid_between(2001, 2002, naming("db", mark)));
        assert_refused(&expired, authority.root(), "has expired");
        assert_refused(&expired, expired.clone(), "has expired");
        let early = authority.sign(valid_between(2998, 2999, naming("db", mark)));
        assert_refused(&early, authority.root(), "not valid yet");
    }
}

#[test]
fn one_for_another_name_is_refused() {
    let authority = Authority::new();
    for mark in MARKS {
        let own = authority.sign(naming("other", mark));
        assert_refused(&own, authority.root(), "not valid for name");
        assert_refused(&own, own.clone(), "not valid for name");
    }
}

#[test]
fn one_that_a_namesake_of_the_root_has_signed_is_refused() {
    for mark in MARKS {
        let own = Authority::new().sign(naming("db", mark));
        assert_refused(&own, Authority::new().root(), "signature");
    }
}

#[test]
fn a_root_outside_its_dates_vouches_for_nothing() {
    let authority = Authority::new();
    let own = authority.sign(naming("db", IsCa::NoCa));
    // Dates from 2050 on are written in another form.
    for (first_year, last_year) in [(1990, 1999), (2001, 2002), (2998, 2999)] {
        let root = authority.root_valid_between(first_year, last_year);
        assert_refused(&own, root, "the root certificate");
    }
}

#[test]
fn a_renewed_root_counts_beside_its_expired_self() {
    let authority = Authority::new();
    let own = authority.sign(naming("db", IsCa::NoCa));
    let roots =
        [(2001, 2002), (1999, 2049)].map(|(from, to)| authority.root_valid_between(from, to));
    assert_eq!(refusal(&own, &roots), None);
}
