//! What the caller handed us. Commands must get an ignored SIGPIPE and closed standard descriptors as they
//! were, and Rust's own entry point overwrites both.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;

static PIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Sets the process up, and gives its arguments.
///
/// # Safety
/// The arguments are those of C's `main`, and no file has been opened yet.
pub unsafe fn enter(argc: c_int, argv: *const *const c_char) -> Vec<OsString> {
    PIPE_IGNORED.store(ignore_pipe(), Relaxed);

    // A stand-in keeps our own files off a closed number. Opened the wrong way round it fails as a closed
    // one does, and it closes again on exec.
    for (fd, mode) in [
        (0, libc::O_WRONLY),
        (1, libc::O_RDONLY),
        (2, libc::O_RDONLY),
    ] {
        // SAFETY: neither call touches memory beyond the string. `open` takes the lowest free number.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), mode | libc::O_CLOEXEC);
            }
        }
    }
    // SAFETY: `argv` holds `argc` C strings.
    let word = |index| unsafe { CStr::from_ptr(*argv.add(index)) };
    (0..argc as usize)
        .map(|index| OsStr::from_bytes(word(index).to_bytes()).into())
        .collect()
}

/// Ends the process without the C libraries' clean-up, which takes time and would free what a probe
/// that was left behind may still be using. We buffer no output.
pub fn leave(status: u8) -> ! {
    // SAFETY: the call takes an integer.
    unsafe { libc::_exit(status.into()) }
}

/// Each variable as `NAME=value`.
pub(super) fn environment<'a>() -> impl Iterator<Item = &'a CStr> {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: it is a list of C strings that ends in a null, and we never set a variable.
    let entry = |index| unsafe {
        Some(*environ.add(index))
            .filter(|text| !text.is_null())
            .map(|text| CStr::from_ptr(text))
    };
    (0..).map_while(entry)
}

/// Makes a write to a closed pipe fail rather than kill us. Tells whether that was so already.
pub(super) fn ignore_pipe() -> bool {
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) == libc::SIG_IGN }
}

pub(super) fn pipe_ignored() -> bool {
    PIPE_IGNORED.load(Relaxed)
}
