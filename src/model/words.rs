//! Durations, names and lists as messages show them: short, harmless to a terminal, and free of secrets.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::secrets;
pub use super::secrets::may_hold_a_secret;

/// To three figures or so: 0.4ms, 80ms, 1.42s, 30.0s, 2m03s, 1h02m.
pub fn duration(duration: Duration) -> String {
    let (seconds, whole) = (
        duration.as_secs_f64(),
        duration.as_secs_f64().round() as u64,
    );
    match seconds {
        ..0.00995 => format!(
            "{}ms",
            format!("{:.1}", seconds * 1000.0).trim_end_matches(".0")
        ),
        ..0.9995 => format!("{:.0}ms", seconds * 1000.0),
        ..9.995 => format!("{seconds:.2}s"),
        ..99.95 => format!("{seconds:.1}s"),
        ..3599.5 => format!("{}m{:02}s", whole / 60, whole % 60),
        _ => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// Whole seconds without their decimals, for a display that counts them.
pub fn clock(time: Duration) -> String {
    if time.subsec_nanos() == 0 && time.as_secs() < 100 {
        format!("{}s", time.as_secs())
    } else {
        duration(time)
    }
}

/// "1 attempt", "2 attempts".
pub fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Others' text, made harmless to a terminal and to a CI runner.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || changes_the_layout(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    // The runners of GitHub and Azure obey these anywhere in a line.
    escaped
        .replace("##[", r"##\[")
        .replace("##vso[", r"##vso\[")
}

/// The marks that reverse the direction of text, and Unicode's own line breaks.
fn changes_the_layout(c: char) -> bool {
    matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// An error as the end of a sentence: "permission denied", without "(os error 13)".
pub fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((cause, _)) => cause.trim_end_matches('.').to_ascii_lowercase(),
        None => text,
    }
}

/// One of our own errors, with its causes.
pub fn error(error: &anyhow::Error) -> String {
    let cause = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref()
            .map_or_else(|| cause.to_string(), describe)
    };
    error.chain().map(cause).collect::<Vec<_>>().join(": ")
}

/// A URL or a connection string may have been given in place of a path.
pub fn path(path: &Path) -> String {
    let text = path.to_string_lossy();
    escape(&if text.contains("://") {
        secrets::strip_url(&text)
    } else if secrets::has_login(&text) {
        secrets::mask_login(&text)
    } else {
        secrets::mask_password_setting(&text)
    })
}

/// A pattern as it was typed, but for any password in it.
pub fn pattern(source: &[u8]) -> String {
    excerpt(secrets::mask_login_in_pattern(&String::from_utf8_lossy(source)).as_bytes())
}

/// The error about an address that is the value of `option`. It does not quote the address.
pub fn misplaced_address(option: &str) -> String {
    format!(
        "invalid value for {option}: it looks like an address, which belongs after --for (is a variable unset?)"
    )
}

/// Whether it reads as a URL or as HOST:PORT, or as a list of them.
pub fn is_address(text: &str) -> bool {
    let first = text.split([',', ' ']).next().unwrap_or_default();
    let authority = first.split('/').next().unwrap_or_default();
    let port = authority.rsplit_once(':').map(|(_, port)| port);
    first.contains("://") || port.is_some_and(|port| port.parse::<u16>().is_ok())
}

/// Whether a path reads as a pattern for `--glob`.
pub fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?'])
}

/// The beginning of a line of someone's output.
pub fn excerpt(line: &[u8]) -> String {
    indented_excerpt(line).trim_start().into()
}

/// As [`excerpt`], for a line that is shown among its neighbours, as in a traceback.
pub fn indented_excerpt(line: &[u8]) -> String {
    const LONGEST: usize = 200;
    let text = String::from_utf8_lossy(&line[..line.len().min(LONGEST)]).replace('\t', " ");
    let indent = " ".repeat(text.len() - text.trim_start_matches(' ').len());
    let rest = escape(text.trim()) + if line.len() > LONGEST { "..." } else { "" };
    if rest.is_empty() {
        rest
    } else {
        indent + &rest
    }
}

/// What may be a URL, however malformed, without anything that could be its password or query.
pub fn url(text: &str) -> String {
    escape(&secrets::strip_url(text))
}

/// A command's name. One that is a whole line of shell by mistake may have a secret among its arguments.
pub fn program(program: &OsStr) -> String {
    let name = program.to_string_lossy();
    match name.find([' ', '=']) {
        _ if name.contains([' ', '=', '@', '?', '#']) && Path::new(program).exists() => {
            escape(&name)
        }
        // A password may have an = in it.
        Some(end)
            if name[end..]
                .split(' ')
                .next()
                .is_some_and(|rest| rest.contains('@')) =>
        {
            "...".into()
        }
        Some(end) => url(&name[..=end]) + "...",
        None => url(&name),
    }
}
