//! What the caller handed us. Commands must get an ignored SIGPIPE and closed standard descriptors as they
//! were, and Rust's own entry point overwrites both.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed};

use nix::libc;

static PIPE_IGNORED: AtomicBool = AtomicBool::new(false);
/// The memory that holds our arguments, one after another, and that `ps` reads.
static ARGUMENTS: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static ARGUMENTS_LENGTH: AtomicUsize = AtomicUsize::new(0);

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
    for word in (0..argc as usize).map(word) {
        let start = word.as_ptr().cast_mut().cast();
        let _ = ARGUMENTS.compare_exchange(std::ptr::null_mut(), start, Relaxed, Relaxed);
        let length = ARGUMENTS_LENGTH.load(Relaxed);
        if ARGUMENTS.load(Relaxed).wrapping_add(length) == start {
            ARGUMENTS_LENGTH.store(length + word.count_bytes() + 1, Relaxed);
        }
    }
    (0..argc as usize)
        .map(|index| OsStr::from_bytes(word(index).to_bytes()).into())
        .collect()
}

/// Makes `ps` show as much of `title` as fits in place of our arguments, which may hold a password.
/// Every copy of ourselves that we fork calls this. It allocates nothing.
pub(super) fn replace_arguments(title: &str) {
    let (start, length) = (ARGUMENTS.load(Relaxed), ARGUMENTS_LENGTH.load(Relaxed));
    if length > 0 {
        // SAFETY: the memory is ours to write, and `enter` has copied what it held.
        let arguments = unsafe { std::slice::from_raw_parts_mut(start, length) };
        let shown = title.len().min(length - 1);
        arguments.fill(0);
        arguments[..shown].copy_from_slice(&title.as_bytes()[..shown]);
    }
}

/// Ends the process without the C libraries' clean-up, which takes time and would free what a probe
/// that was left behind may still be using. We buffer no output.
pub fn leave(status: u32) -> ! {
    // SAFETY: the call takes an integer.
    unsafe { libc::_exit(status.cast_signed()) }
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
