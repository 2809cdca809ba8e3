//! Defaults from `SMARTDELAY_*` variables.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::model::Mode;
use crate::model::words::{self, escape};

type Parser<T> = fn(&str) -> Result<T, String>;

/// `None` if the variable is unset or empty.
pub(super) fn read<T>(name: &str, parse: Parser<T>) -> Result<Option<T>> {
    let name = format!("SMARTDELAY_{name}");
    let value = std::env::var_os(&name).unwrap_or_default();
    match &*value.to_string_lossy() {
        value if value.trim().is_empty() => Ok(None),
        value if words::may_hold_a_secret(value) => Err(anyhow!(words::misplaced_address(&name))),
        value => parse(value).map(Some).map_err(|cause| {
            anyhow!(escape(&format!(
                "invalid value '{value}' for {name}: {cause}"
            )))
        }),
    }
}

/// The flag's value, or else the variable's. A worker ignores the variables: they are set for
/// retries, and their limits would end it early.
pub(super) fn or<T>(
    flag: Option<T>,
    name: &str,
    parse: Parser<T>,
    mode: Mode,
) -> Result<Option<T>> {
    if flag.is_some() || mode == Mode::Worker {
        Ok(flag)
    } else {
        read(name, parse)
    }
}

/// `None` if the variable is unset or empty.
pub(super) fn path(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(format!("SMARTDELAY_{name}"))?;
    (!value.is_empty()).then(|| value.into())
}
