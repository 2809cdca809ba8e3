//! The step's two scripts: what runs them, and what they are called.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use super::runner_path;
use super::split::is_space;
use crate::detached;
use crate::model::words;
use crate::values;

/// The command for `run`, as the runner has it for `shell: bash`.
pub(super) fn bash_command(script: &str, folder: &Path) -> Result<Vec<OsString>> {
    let file = folder.join("script.sh");
    write(&file, script)?;
    // On Windows this is Git's bash too, since it has run step.sh and put its own folder first on the PATH.
    let bash = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail"].map(Into::into);
    Ok(bash.into_iter().chain([file.into()]).collect())
}

/// What to give `--start`, so that `sh` runs `script` on every system.
pub(super) fn start_value(script: &str) -> Result<String> {
    if env::var_os("RUNNER_OS").is_none_or(|system| system != "Windows") {
        return Ok(script.into());
    }
    // There `--start` is run by cmd.exe, which finds Git's sh on the PATH that Git's bash gave us.
    // The file outlasts the step, as a detached service does. It is named by what it holds, since
    // `--detach` knows a service that is running already by its options.
    let mut hasher = DefaultHasher::new();
    script.hash(&mut hasher);
    let file = runner_path("RUNNER_TEMP")?.join(format!("smartdelay-{:x}.sh", hasher.finish()));
    if !file.exists() {
        write(&file, script)?;
    }
    Ok(format!("sh \"{}\"", file.display()))
}

fn write(file: &Path, script: &str) -> Result<()> {
    fs::write(file, format!("{script}\n"))
        .with_context(|| format!("cannot write {}", words::path(file)))
}

/// The name of a `run` that was given none.
pub(super) fn default_name(script: &str) -> &str {
    program(script).unwrap_or("run")
}

/// The name of a detached `start` that was given none. A second `npm` in `folder` is `npm-2`.
pub(super) fn default_service_name(script: &str, folder: &Path) -> String {
    let file_name = program(script).and_then(|path| path.rsplit('/').next());
    let first = file_name.and_then(|name| values::service_name(name).ok());
    let first = first.unwrap_or("server".into());
    let (mut name, mut number) = (first.clone(), 1);
    while detached::is_name_in_use(folder, &name) {
        number += 1;
        name = format!("{first}-{number}");
    }
    name
}

/// The first word that is no comment, if it is plain. Any more, or an assignment, could show a secret.
fn program(script: &str) -> Option<&str> {
    let mut first_words = script
        .lines()
        .filter_map(|line| line.split(is_space).find(|word| !word.is_empty()));
    let word = first_words.find(|word| !word.starts_with('#'))?;
    let is_plain = |c: char| c.is_alphanumeric() || "_./-".contains(c);
    word.chars().all(is_plain).then_some(word)
}
