//! `--for env:NAME`: a target in a variable, or in the file that `NAME_FILE` names, as secrets of
//! Docker and Kubernetes are. No error quotes what either holds.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use crate::model::words;
use crate::sys::threads;
use crate::text::decode_document;

const LARGEST_FILE: u64 = 1024 * 1024;

/// The NAME, if `value` is `env:NAME`. `env:80` is a host and a port.
pub(super) fn name(value: &str) -> Result<Option<&str>> {
    let Some(name) = value.trim().strip_prefix("env:") else {
        return Ok(None);
    };
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(None);
    }
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    ensure!(
        !name.is_empty() && name.chars().all(allowed),
        "env: takes the name of one variable, with no $, as in env:DATABASE_URL"
    );
    Ok(Some(name))
}

/// The target that `name` leads to. An empty variable counts as unset, as Compose leaves it so.
pub(super) fn read(name: &str, until: Option<Instant>) -> Result<String> {
    let file_variable = format!("{name}_FILE");
    let value_of = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    match (value_of(name), value_of(&file_variable)) {
        (Some(value), _) => target_in(value.as_encoded_bytes()),
        (None, Some(path)) => {
            let path = PathBuf::from(path);
            let bytes = threads::read_file(&path, LARGEST_FILE, until).map_err(anyhow::Error::from);
            let target = bytes.and_then(|bytes| target_in(&decode_document(&bytes)));
            target.with_context(|| format!("{file_variable} names {}", words::path(&path)))
        }
        (None, None) => match (is_set(name), is_set(&file_variable)) {
            (true, true) => bail!("{name} and {file_variable} are both empty"),
            (true, false) => bail!("{name} is empty, and {file_variable} is not set"),
            (false, true) => bail!("{name} is not set, and {file_variable} is empty"),
            (false, false) => bail!("neither {name} nor {file_variable} is set"),
        },
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

fn target_in(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes)
        .ok()
        .context("it is not UTF-8")?
        .trim();
    ensure!(!text.is_empty(), "it is empty");
    ensure!(
        !text.contains(|c: char| c.is_control() && !c.is_whitespace()),
        "it holds a control character"
    );
    // A list may have a line for each item, but a second line would become a part of a URL.
    ensure!(
        !text.contains("://") || !text.contains(['\r', '\n']),
        "it has several lines, and must hold only the URL"
    );
    let first_word = text.split("://").next().unwrap_or_default();
    ensure!(
        first_word == text || !first_word.contains('=') || super::dsn::is_libpq(text),
        "it must hold only the URL, with no NAME= before it"
    );
    Ok(text.into())
}
