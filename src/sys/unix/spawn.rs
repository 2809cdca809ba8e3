//! Starts a command as a shell would: in our process group, with the caller's signals and descriptors.
//!
//! A group of its own would break password prompts and Ctrl-Z, and handing it the terminal would
//! break `| less` and `make -j`. So we adopt its orphans instead, and find its tree by walking ours.
//!
//! This is a plain fork. `posix_spawn` and `Command` would make us wait for the exec, which a hung
//! file system can hold up for good, and the former cannot tie the child's life to ours.

use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::Signal;

use super::streams::{self, Stream};
use super::{children, inherited, signals};
use crate::model::{Pid, Variables};

pub const SHELL: &str = "/bin/sh";
/// As messages show it.
pub const SHELL_NAME: &str = "sh";
/// Its status for a command that it cannot find.
pub const SHELL_NOT_FOUND_STATUS: u32 = 127;
pub const LARGEST_STATUS: u32 = 255;

/// Where commands are looked for if PATH is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The kernel refuses a script with no `#!` line. A shell runs it, and still refuses a binary for
/// another system.
const BY_SHELL: [&CStr; 3] = [c"/bin/sh", c"-c", cr#"exec "$0" "$@""#];

/// What stands in for stdin, stdout and stderr. `None` inherits ours.
type Streams = [Option<File>; 3];

/// The command that runs `script`.
pub fn shell(script: &OsStr) -> Vec<OsString> {
    vec![SHELL.into(), "-c".into(), script.into()]
}

/// Why [`shell`] would not run all of `script`.
pub fn fault_in_script(_script: &OsStr) -> Option<&'static str> {
    None
}

pub struct Child {
    pub pid: Pid,
    /// The child writes here why its exec failed.
    failure: File,
}

impl Child {
    /// Once the child has ended: why it never became the command, if it did not.
    pub fn start_failure(&self) -> Option<io::Error> {
        let mut errno = [0; 4];
        Stream::of(&self.failure).set_nonblocking().ok()?;
        (&self.failure).read_exact(&mut errno).ok()?;
        Some(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))
    }
}

/// Starts `argv`, which is not empty. On Linux the child is killed if we are. Only for the main
/// thread, since the kernel ties that to the thread that forks.
pub fn spawn(argv: &[OsString], variables: &Variables, streams: Streams) -> io::Result<Child> {
    let program = Program::new(argv, variables)?;
    let pointers = program.pointers();
    let (failure, report) = streams::pipe()?;
    let parent = children::our_pid();
    // SAFETY: the child never returns, and makes only calls that are safe after a fork with
    // threads about. All that it needs has been allocated.
    let pid = Errno::result(unsafe { libc::fork() })?;
    if pid == 0 {
        signal_at_death_of(parent, Signal::SIGKILL);
        let errno = redirect(&streams)
            .err()
            .unwrap_or_else(|| program.exec(&pointers));
        let _ = nix::unistd::write(&report, &(errno as i32).to_ne_bytes());
        // SAFETY: the call takes an integer.
        unsafe { libc::_exit(127) };
    }
    signals::count_typed_as_sent();
    Ok(Child {
        pid: Pid(pid),
        failure,
    })
}

/// Becomes `argv`, unless an interrupt has come. Returns only if that fails.
pub fn exec(argv: &[OsString], variables: &Variables) -> io::Error {
    // The setting outlives an exec, and the command would never reap for others.
    children::stop_adopting_orphans();
    signals::uninstall();
    signals::die_if_interrupted();
    let error = match Program::new(argv, variables) {
        Ok(program) => program.exec(&program.pointers()).into(),
        Err(error) => error,
    };
    // We still have an error to write.
    inherited::ignore_pipe();
    error
}

/// Whether a failure to start lies with the system rather than with the command.
pub fn is_out_of_resources(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE)
    )
}

fn redirect(streams: &Streams) -> nix::Result<()> {
    for (number, stream) in (0..).zip(streams) {
        if let Some(stream) = stream {
            // SAFETY: the call takes two integers.
            Errno::result(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
        }
    }
    Ok(())
}

/// Has the kernel send this process `signal` when `parent` ends. Tells whether it will. The kernel
/// forgets that if the process changes its user or group.
#[cfg(target_os = "linux")]
pub(super) fn signal_at_death_of(parent: Pid, signal: Signal) -> bool {
    let is_set = nix::sys::prctl::set_pdeathsig(signal).is_ok();
    // The parent may have died before that took effect.
    if nix::unistd::getppid().as_raw() != parent.0 {
        let _ = nix::sys::signal::raise(signal);
    }
    is_set
}

#[cfg(not(target_os = "linux"))]
pub(super) fn signal_at_death_of(_: Pid, _: Signal) -> bool {
    false
}

/// A command, made ready so that its exec needs no allocation.
struct Program {
    /// Each place where it may be, in the order of PATH.
    paths: Vec<CString>,
    argv: Vec<CString>,
    /// Each as `NAME=value`. They replace any of the same name in our environment.
    variables: Vec<CString>,
}

/// The lists that `execve` takes. They point into a [`Program`], and end in a null.
struct Pointers {
    /// [`BY_SHELL`], and then the command's own words.
    argv: Vec<*const c_char>,
    environment: Vec<*const c_char>,
}

impl Program {
    fn new(argv: &[OsString], variables: &Variables) -> io::Result<Self> {
        let name = argv[0].as_bytes();
        let search = std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
        let paths = if name.contains(&b'/') {
            vec![CString::new(name)?]
        } else {
            let in_folder = |folder: &[u8]| match folder {
                [] => CString::new(name),
                _ => CString::new([folder, b"/", name].concat()),
            };
            let folders = search.as_bytes().split(|&byte| byte == b':');
            folders.map(in_folder).collect::<Result<_, _>>()?
        };
        let words = argv.iter().map(|word| CString::new(word.as_bytes()));
        Ok(Self {
            paths,
            argv: words.collect::<Result<_, _>>()?,
            variables: variables.iter().map(assignment).collect::<Result<_, _>>()?,
        })
    }

    fn pointers(&self) -> Pointers {
        let name_length = |variable: &CStr| {
            variable
                .to_bytes()
                .iter()
                .position(|&byte| byte == b'=')
                .unwrap_or(0)
        };
        let is_replaced = |old: &CStr| {
            self.variables.iter().any(|new| {
                old.to_bytes()
                    .starts_with(&new.to_bytes()[..=name_length(new)])
            })
        };
        let others = inherited::environment().filter(|variable| !is_replaced(variable));
        let words = self.argv.iter().map(CString::as_c_str);
        Pointers {
            argv: null_terminated(BY_SHELL.into_iter().chain(words)),
            environment: null_terminated(
                others.chain(self.variables.iter().map(CString::as_c_str)),
            ),
        }
    }

    /// Searches as `execvp` does. That would hand a foreign binary to a shell as a script.
    fn exec(&self, pointers: &Pointers) -> Errno {
        if !inherited::pipe_ignored() {
            signals::restore_default(libc::SIGPIPE);
        }
        let execve = |path: &CStr, argv: &[*const c_char]| {
            // SAFETY: both lists end in a null, and point at strings that `self` keeps alive.
            unsafe { libc::execve(path.as_ptr(), argv.as_ptr(), pointers.environment.as_ptr()) };
            Errno::last()
        };
        let mut failure = Errno::ENOENT;
        for path in &self.paths {
            match execve(path, &pointers.argv[BY_SHELL.len()..]) {
                Errno::ENOEXEC => return execve(BY_SHELL[0], &pointers.argv),
                _ if failure == Errno::EACCES && is_not_here(Errno::last()) => {}
                errno if errno == Errno::EACCES || is_not_here(errno) => failure = errno,
                errno => return errno,
            }
        }
        failure
    }
}

/// A value cannot hold a NUL, so it ends at one.
fn assignment((name, value): &(String, Vec<u8>)) -> Result<CString, std::ffi::NulError> {
    let value = value.split(|&byte| byte == 0).next().unwrap_or_default();
    CString::new([name.as_bytes(), b"=", value].concat())
}

/// Whether a search of PATH goes on after this error.
fn is_not_here(errno: Errno) -> bool {
    matches!(
        errno,
        Errno::ENOENT | Errno::ENOTDIR | Errno::ESTALE | Errno::ENODEV | Errno::ETIMEDOUT
    )
}

fn null_terminated<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*const c_char> {
    strings
        .map(CStr::as_ptr)
        .chain([std::ptr::null()])
        .collect()
}
