//! The little of a certificate's DER that webpki does not show.

use std::time::SystemTime;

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

/// Whether `now` lies outside the certificate's dates. `None` if they cannot be read.
pub fn is_out_of_date(certificate: &[u8], now: SystemTime) -> Option<bool> {
    const VERSION: u8 = 0xA0;
    let (parts, _) = split_value(certificate)?;
    let (mut fields, _) = split_value(parts)?;
    // The serial number, the algorithm and the issuer come first, after the version if there is one.
    for _ in 0..3 + usize::from(fields.starts_with(&[VERSION])) {
        (_, fields) = split_value(fields)?;
    }
    let (dates, _) = split_value(fields)?;
    let (not_before, rest) = split_value(dates)?;
    let (not_after, _) = split_value(rest)?;
    let mut now = humantime::format_rfc3339_seconds(now).to_string();
    now.retain(|c| c.is_ascii_digit() || c == 'Z');
    let dates = with_century(not_before)?..=with_century(not_after)?;
    Some(!dates.contains(&now.into_bytes()))
}

/// A date as `YYYYMMDDHHMMSSZ`, which sorts as time does. Those from 1950 to 2049 come without their century.
fn with_century(date: &[u8]) -> Option<Vec<u8>> {
    match (date.len(), date.first()?) {
        (15, _) => Some(date.into()),
        (13, b'5'..) => Some([b"19", date].concat()),
        (13, _) => Some([b"20", date].concat()),
        _ => None,
    }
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
