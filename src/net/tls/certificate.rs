//! The little of a certificate's DER that webpki does not show.

use memchr::memmem;

/// A copy of the same length, whose basic constraints do not say that it is a CA.
pub fn without_ca_mark(certificate: &[u8]) -> Vec<u8> {
    const BASIC_CONSTRAINTS: &[u8] = &[0x06, 3, 0x55, 0x1D, 0x13];
    const TRUE: &[u8] = &[0x01, 1, 0xFF];
    let mut copy = certificate.to_vec();
    if let Some(start) = memmem::find(certificate, BASIC_CONSTRAINTS) {
        let mut value = start + BASIC_CONSTRAINTS.len();
        // The extension may be flagged as critical.
        if certificate[value..].starts_with(TRUE) {
            value += TRUE.len();
        }
        // An octet string holds a sequence, which begins with the mark.
        if let [0x04, _, 0x30, _, 0x01, 1, mark, ..] = &mut copy[value..] {
            *mark = 0;
        }
    }
    copy
}

/// The algorithm's identifier. A certificate is a sequence of what was signed, that, and the signature.
pub fn signature_algorithm(certificate: &[u8]) -> Option<&[u8]> {
    let (parts, _) = split_value(certificate)?;
    let (_signed, rest) = split_value(parts)?;
    let (algorithm, _signature) = split_value(rest)?;
    let (identifier, _parameters) = split_value(algorithm)?;
    Some(identifier)
}

/// The content of the first value, and what follows that value.
fn split_value(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match der {
        [_, length @ 0..=0x7F, rest @ ..] | [_, 0x81, length, rest @ ..] => {
            rest.split_at_checked((*length).into())
        }
        [_, 0x82, high, low, rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
        }
        _ => None,
    }
}
