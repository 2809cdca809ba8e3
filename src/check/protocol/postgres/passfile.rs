//! libpq's file of passwords, whose lines are `host:port:database:user:password`.

use std::path::PathBuf;
use std::time::Instant;

use crate::check::protocol::wire::not_ready;
use crate::model::{Finding, words};
use crate::sys::{files, threads};
use crate::text::decode_document;

const LARGEST: u64 = 1024 * 1024;
/// Where libpq is built to look for a socket. Such a host is "localhost" in the file.
const USUAL_SOCKET_FOLDERS: [&str; 3] = ["/tmp", "/run/postgresql", "/var/run/postgresql"];

/// What a line must match. The host is as it was written: a name, or the folder of a socket.
#[derive(Clone, Copy)]
pub struct PassfileKey<'a> {
    pub host: &'a str,
    pub port: u16,
    pub database: &'a str,
    pub user: &'a str,
}

#[derive(Clone)]
pub(super) struct Passfile {
    pub path: PathBuf,
    /// It is not merely the default, and so is worth a word if it is missing.
    pub is_named: bool,
}

pub(super) fn no_password() -> Finding {
    not_ready("it wants a password; give one in the URL, in PGPASSWORD or in ~/.pgpass")
}

impl Passfile {
    /// It is read for each login, as by libpq, so it may come or change during the wait.
    pub fn password(&self, key: PassfileKey, until: Option<Instant>) -> Result<Vec<u8>, Finding> {
        let fault = |cause: &str| {
            not_ready(format!(
                "it wants a password, and {}: {cause}",
                words::path(&self.path)
            ))
        };
        let path = self.path.clone();
        let metadata = match threads::within(until, move || path.metadata()).and_then(|found| found)
        {
            Ok(metadata) => metadata,
            Err(error) if files::is_absent(&error) && !self.is_named => return Err(no_password()),
            Err(error) => return Err(fault(&words::describe(&error))),
        };
        if !metadata.is_file() {
            return Err(fault("not a plain file"));
        }
        if !files::is_private(&metadata) {
            return Err(fault(
                "ignored, as by psql, since others have access to it (chmod 600)",
            ));
        }
        let bytes = threads::read_file(&self.path, LARGEST, until)
            .map_err(|error| fault(&words::describe(&error)))?;
        let PassfileKey {
            host,
            port,
            database,
            user,
        } = key;
        find_password(&bytes, key)
            .ok_or_else(|| fault(&format!("no line for {host}:{port}:{database}:{user}")))
    }

    /// What to add to the server's refusal of a `password` from this file.
    pub fn note_on(&self, password: &[u8]) -> String {
        let spacing = if password.trim_ascii() == password {
            ""
        } else {
            ", with white space around it"
        };
        format!(
            " (the password is from {}{spacing})",
            words::path(&self.path)
        )
    }
}

/// The password of the first line that matches, unless it is empty.
pub fn find_password(file: &[u8], key: PassfileKey) -> Option<Vec<u8>> {
    let port = key.port.to_string();
    let is_usual_socket = USUAL_SOCKET_FOLDERS.contains(&key.host);
    let of_line = |line: &[u8]| {
        let (host, rest) = split_field(line);
        let (port_in_line, rest) = split_field(rest?);
        let (database, rest) = split_field(rest?);
        let (user, rest) = split_field(rest?);
        let matches =
            |field: &[u8], wanted: &str| field == b"*" || unescape(field) == wanted.as_bytes();
        let is_for_host = matches(host, key.host) || is_usual_socket && host == b"localhost";
        let is_for_login = matches(database, key.database) && matches(user, key.user);
        let (password, _) = split_field(rest?);
        (is_for_host && matches(port_in_line, &port) && is_for_login).then(|| unescape(password))
    };
    let text = decode_document(file);
    let lines = text.split(|byte| b"\r\n".contains(byte));
    let password = lines
        .filter(|line| !line.starts_with(b"#"))
        .find_map(of_line)?;
    Some(password).filter(|password| !password.is_empty())
}

/// What stands before the first colon that has no backslash, and what follows if there is one.
fn split_field(text: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut bytes = text.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b':' => return (&text[..at], Some(&text[at + 1..])),
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    (text, None)
}

fn unescape(field: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let mut bytes = field.iter().copied();
    while let Some(byte) = bytes.next() {
        plain.push(match byte {
            b'\\' => bytes.next().unwrap_or(byte),
            _ => byte,
        });
    }
    plain
}
