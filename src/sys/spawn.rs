//! Starts a command as a shell would: in our process group, with the caller's signals and descriptors.
//!
//! A group of its own would break password prompts and Ctrl-Z, and handing it the terminal would break
//! `| less` and `make -j`. So we adopt its orphans instead, and find its tree by walking ours.

use std::ffi::{CStr, CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::libc;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::{Events, inherited, signals};

pub const SHELL: &str = "/bin/sh";
const ATTEMPT: &str = "SMARTDELAY_ATTEMPT";

/// What stands in for stdin, stdout and stderr. `None` inherits.
pub type Streams = [Option<OwnedFd>; 3];

/// `argv` is not empty. Its end shows in [`Events::child_status`].
pub fn spawn(
    argv: &[OsString],
    attempt: u64,
    streams: Streams,
    events: &mut Events,
) -> io::Result<Pid> {
    adopt_orphans(true);
    let start = |argv: &[OsString]| start(argv, attempt, &streams);
    let child = start(argv).or_else(|error| start(&by_shell(argv, error)?))?;
    signals::count_typed_as_sent();
    events.follow(child);
    Ok(child)
}

/// `Command` would first copy the whole environment, which costs a twentieth of our start-up.
fn start(argv: &[OsString], attempt: u64, streams: &Streams) -> io::Result<Pid> {
    let (mut actions, mut attributes) = (PosixSpawnFileActions::init()?, PosixSpawnAttr::init()?);
    for (number, stream) in (0..).zip(streams) {
        stream
            .iter()
            .try_for_each(|stream| actions.add_dup2(stream.as_raw_fd(), number))?;
    }
    if !inherited::pipe_ignored() {
        attributes.set_sigdefault(&SigSet::from(Signal::SIGPIPE))?;
        attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;
    }
    let argv = argv
        .iter()
        .map(|word| CString::new(word.as_encoded_bytes()))
        .collect::<Result<Vec<_>, _>>()?;
    let ours = CString::new(format!("{ATTEMPT}={attempt}"))?;
    let name = &ours.as_bytes()[..=ATTEMPT.len()];
    let others = inherited::environment().filter(|variable| !variable.to_bytes().starts_with(name));
    let environment: Vec<&CStr> = others.chain([&*ours]).collect();
    Ok(posix_spawnp(
        &argv[0],
        &actions,
        &attributes,
        &argv,
        &environment,
    )?)
}

/// Becomes `argv`. Returns only if that fails.
pub fn exec(argv: &[OsString], attempt: u64) -> io::Error {
    // The flag outlives an exec, and the command would never reap for others.
    adopt_orphans(false);
    signals::uninstall();
    if let Some(signal) = signals::interrupt() {
        signals::die_of(signal);
    }
    let error = match by_shell(argv, command(argv, attempt).exec()) {
        Ok(argv) => command(&argv, attempt).exec(),
        Err(error) => error,
    };
    // The failed exec has reset this, and we still have an error to write.
    let _ = inherited::ignore_pipe();
    error
}

fn command(argv: &[OsString], attempt: u64) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env(ATTEMPT, attempt.to_string());
    if inherited::pipe_ignored() {
        // SAFETY: there is no fork, and the hook only calls `signal`.
        unsafe { command.pre_exec(inherited::ignore_pipe) };
    }
    command
}

/// The kernel refuses a script with no `#!` line. A shell runs it, and still refuses a foreign binary.
fn by_shell(argv: &[OsString], error: io::Error) -> io::Result<Vec<OsString>> {
    if error.raw_os_error() != Some(libc::ENOEXEC) {
        return Err(error);
    }
    Ok([SHELL, "-c", r#"exec "$0" "$@""#]
        .map(OsString::from)
        .into_iter()
        .chain(argv.iter().cloned())
        .collect())
}

/// Whether a failure to start lies with the system rather than with the command.
pub fn is_out_of_resources(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE)
    )
}

/// Whether the last of a tree to end is always our own child, so that its end needs no polling.
pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
fn adopt_orphans(adopt: bool) {
    let _ = nix::sys::prctl::set_child_subreaper(adopt);
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_: bool) {}

/// The command that runs `script`.
pub fn shell(script: &std::ffi::OsStr) -> Vec<OsString> {
    vec![SHELL.into(), "-c".into(), script.into()]
}
