//! From a command's words to a program and its command line.
//!
//! The standard library quotes the arguments, also for a batch file. Only the two shells have ways
//! of their own to read a script.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::process::CommandExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::{Command, Stdio};

use windows_sys::Win32::Foundation::{
    ERROR_BAD_EXE_FORMAT, ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_QUOTA,
};

use super::streams::{STDERR, STDIN, STDOUT};
use super::win32::has_code;
use crate::model::Variables;
use crate::sys::strict_bash;

pub const SHELL: &str = "cmd.exe";
/// As messages show it.
pub const SHELL_NAME: &str = "cmd";
/// Its status for a command that it cannot find, where it tells that at all.
pub const SHELL_NOT_FOUND_STATUS: u32 = 9009;
pub const LARGEST_STATUS: u32 = u32::MAX;

/// Git's bash would halve the backslashes of a script on its command line, so it gets it from here.
const BASH_SCRIPT: &str = "SMARTDELAY_SCRIPT";
const NO_PROGRAM: &str =
    "Windows starts only programs and batch files; put its interpreter before it";

/// The command that runs `script`, with no AutoRun from the registry before it.
pub fn shell(script: &OsStr) -> Vec<OsString> {
    let words = [SHELL, "/d", "/s", "/c"].map(OsStr::new);
    words.into_iter().chain([script]).map(Into::into).collect()
}

/// Why [`shell`] would not run all of `script`.
pub fn fault_in_script(script: &OsStr) -> Option<&'static str> {
    let has_several_lines = script.to_string_lossy().trim().contains(['\r', '\n']);
    has_several_lines.then_some("cmd.exe would run only its first line; join the lines with &&")
}

/// `argv` is not empty. Where `streams` has `None`, the command gets ours.
pub(super) fn prepare(
    argv: &[OsString],
    variables: &Variables,
    streams: [Option<File>; 3],
) -> io::Result<Command> {
    let mut command = with_arguments(argv)?;
    for (name, value) in variables {
        // A value cannot hold a NUL, so it ends at one.
        let value = value.split(|&byte| byte == 0).next().unwrap_or_default();
        command.env(name, &*String::from_utf8_lossy(value));
    }
    let [stdin, stdout, stderr] = streams;
    let or_ours = |stream: Option<File>, ours: super::streams::Stream| {
        let stream = stream.or_else(|| ours.duplicate().ok());
        stream.map_or_else(Stdio::null, Stdio::from)
    };
    command.stdin(or_ours(stdin, STDIN));
    command.stdout(or_ours(stdout, STDOUT));
    command.stderr(or_ours(stderr, STDERR));
    Ok(command)
}

fn with_arguments(argv: &[OsString]) -> io::Result<Command> {
    let script = &argv[argv.len() - 1];
    let options = argv.get(1..argv.len() - 1).unwrap_or_default();
    if argv == shell(script) {
        refuse_network_folder()?;
        let mut command = Command::new(in_folder_of("SystemRoot", "System32").join(SHELL));
        // With /s, cmd.exe drops the outer quotes and takes the rest as it stands.
        let quoted = format!("\"{}\"", script.to_string_lossy().trim());
        command.args(options).raw_arg(quoted);
        return Ok(command);
    }
    if argv == strict_bash(script) {
        let mut command = Command::new(gits_bash()?);
        let evaluation = format!("eval \"${BASH_SCRIPT}\"");
        command.args(options).arg(evaluation);
        command.env(BASH_SCRIPT, script);
        return Ok(command);
    }
    let mut command = Command::new(find(&argv[0])?);
    command.args(&argv[1..]);
    Ok(command)
}

/// cmd.exe cannot have one for its current folder, and would run the script in that of Windows.
fn refuse_network_folder() -> io::Result<()> {
    match std::env::current_dir()?.components().next() {
        Some(Component::Prefix(prefix)) if !matches!(prefix.kind(), Prefix::Disk(_)) => {
            Err(io::Error::other(
                "cmd.exe needs a current folder with a drive letter; pushd gives it one",
            ))
        }
        _ => Ok(()),
    }
}

/// Through PATH and PATHEXT. The standard library would find only an `.exe`.
fn find(name: &OsStr) -> io::Result<PathBuf> {
    which::which(name).map_err(|_| {
        let is_path = Path::new(name).components().count() > 1;
        match is_path && Path::new(name).is_file() {
            true => io::Error::other(NO_PROGRAM),
            false => ErrorKind::NotFound.into(),
        }
    })
}

/// The `bash` on the PATH is often the launcher of WSL, which would run the script on another system.
fn gits_bash() -> io::Result<PathBuf> {
    let gits = which::which_all("git").into_iter().flatten();
    // git.exe is in cmd\, bin\ or mingw64\bin\ of its installation.
    let above = |git: PathBuf| Vec::from_iter(git.ancestors().skip(2).take(2).map(PathBuf::from));
    let installations = gits.flat_map(above);
    let mut candidates = installations
        .chain([in_folder_of("ProgramFiles", "Git")])
        .map(|installation| installation.join(r"bin\bash.exe"));
    candidates.find(|bash| bash.is_file()).ok_or_else(|| {
        io::Error::other(
            "it comes with Git for Windows, which is not found; install that, or use -c",
        )
    })
}

fn in_folder_of(variable: &str, name: &str) -> PathBuf {
    Path::new(&std::env::var_os(variable).unwrap_or(r"\".into())).join(name)
}

/// Puts a failure to start in our words where Windows has none that help.
pub(super) fn explain(error: io::Error) -> io::Error {
    match has_code(&error, ERROR_BAD_EXE_FORMAT) {
        true => io::Error::other(NO_PROGRAM),
        false => error,
    }
}

/// Whether a failure to start lies with the system rather than with the command.
pub(super) fn is_out_of_resources(error: &io::Error) -> bool {
    let codes = [
        ERROR_COMMITMENT_LIMIT,
        ERROR_NO_SYSTEM_RESOURCES,
        ERROR_NOT_ENOUGH_QUOTA,
    ];
    error.kind() == ErrorKind::OutOfMemory || codes.iter().any(|&code| has_code(error, code))
}
