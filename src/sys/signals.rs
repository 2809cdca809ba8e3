//! Signal handlers. They only leave a note and wake [`Events`](super::Events); the work is done there.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::Signal::{self, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};

use super::inherited::is_ignored;

const INTERRUPTS: [Signal; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];

static WAKE_FD: AtomicI32 = AtomicI32::new(-1);
static FIRST_INTERRUPT: AtomicI32 = AtomicI32::new(0);
static CHILD_ENDED: AtomicBool = AtomicBool::new(false);
/// A bit for each signal that nobody has taken yet: those that a process sent, and those that were typed.
static SENT: AtomicU32 = AtomicU32::new(0);
static TYPED: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// From the keyboard, so our whole process group has had it.
    pub typed: bool,
}

pub(super) fn install(wake_fd: RawFd) -> nix::Result<()> {
    WAKE_FD.store(wake_fd, SeqCst);
    let noting = SigHandler::SigAction(note);
    // A handler would undo `nohup`, for the command too.
    for signal in INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal)) {
        set(signal, noting, SaFlags::SA_RESTART)?;
    }
    // Left ignored or blocked, SIGCHLD would hide the command's end.
    set(SIGCHLD, noting, SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP)?;
    // Under `ulimit -f` a write then fails and is reported, where the signal would kill us.
    if !is_ignored(SIGXFSZ) {
        set(
            SIGXFSZ,
            SigHandler::Handler(do_nothing),
            SaFlags::SA_RESTART,
        )?;
    }
    SigSet::from_iter(INTERRUPTS.into_iter().chain([SIGCHLD, SIGALRM])).thread_unblock()
}

/// From here on an interrupt ends the process by itself, and so cannot get lost on the way to an exec.
pub(super) fn uninstall() {
    for signal in INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal)) {
        let _ = set(signal, SigHandler::SigDfl, SaFlags::empty());
    }
}

fn set(signal: Signal, handler: SigHandler, flags: SaFlags) -> nix::Result<SigAction> {
    // SAFETY: the handlers in this file use only atomics and `write`.
    unsafe { sigaction(signal, &SigAction::new(handler, flags, SigSet::empty())) }
}

extern "C" fn do_nothing(_: libc::c_int) {}

extern "C" fn note(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let errno = Errno::last_raw();
    if signal == libc::SIGCHLD {
        CHILD_ENDED.store(true, SeqCst);
    } else {
        // SAFETY: the kernel passes a valid `siginfo_t` to an SA_SIGINFO handler.
        let typed =
            matches!(signal, libc::SIGINT | libc::SIGQUIT) && from_kernel(unsafe { &*info });
        if typed { &TYPED } else { &SENT }.fetch_or(1 << signal, SeqCst);
        let _ = FIRST_INTERRUPT.compare_exchange(0, signal, SeqCst, SeqCst);
    }
    wake();
    Errno::set_raw(errno);
}

#[cfg(target_os = "linux")]
fn from_kernel(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

#[cfg(not(target_os = "linux"))]
fn from_kernel(info: &libc::siginfo_t) -> bool {
    info.si_pid == 0
}

/// Ends the main thread's current or next wait.
pub fn wake() {
    // SAFETY: one byte from a live buffer. The pipe is never closed, and if it is full a wake is pending.
    unsafe { libc::write(WAKE_FD.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}

/// The signal that has asked the run to end, if any.
pub fn interrupt() -> Option<Signal> {
    Signal::try_from(FIRST_INTERRUPT.load(SeqCst)).ok()
}

/// The interrupts that have come since the last call.
pub fn take() -> impl Iterator<Item = Received> {
    let (sent, typed) = (SENT.swap(0, SeqCst), TYPED.swap(0, SeqCst));
    let within = |set: u32, signal: Signal| set & (1 << signal as u32) != 0;
    let received = INTERRUPTS
        .into_iter()
        .filter(move |&signal| within(sent | typed, signal));
    received.map(move |signal| Received {
        signal,
        typed: !within(sent, signal),
    })
}

/// For a command that has only just started: it missed whatever was typed before.
pub(super) fn count_typed_as_sent() {
    SENT.fetch_or(TYPED.swap(0, SeqCst), SeqCst);
}

pub(super) fn take_child_ended() -> bool {
    CHILD_ENDED.swap(false, SeqCst)
}

/// Dies of `signal`, which is how a shell knows to end the script around us.
pub fn die_of(signal: Signal) -> ! {
    uninstall();
    // QUIT was meant for the command, whose core file ours would replace.
    // SAFETY: the call only reads the limit.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        )
    };
    let _ = raise(signal);
    // PID 1 is immune.
    std::process::exit(128 + signal as i32)
}

/// Makes a system call that may block, and breaks it off with EINTR or a short count after some 10 ms.
///
/// Descriptors that we share with the caller cannot be made non-blocking without changing theirs.
pub fn briefly<T>(call: impl FnOnce() -> T) -> T {
    let tick = libc::timeval {
        tv_sec: 0,
        tv_usec: 10_000,
    };
    // It repeats, since the first tick may come before the call has begun.
    let timer = libc::itimerval {
        it_interval: tick,
        it_value: tick,
    };
    let mut earlier_timer = timer;
    let earlier_action = set(SIGALRM, SigHandler::Handler(do_nothing), SaFlags::empty());
    // SAFETY: both pointers are to live values.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, &mut earlier_timer) };
    let result = call();
    // SAFETY: this puts back the timer and the action that were there.
    unsafe {
        libc::setitimer(libc::ITIMER_REAL, &earlier_timer, std::ptr::null_mut());
        let _ = earlier_action.and_then(|action| sigaction(SIGALRM, &action));
    }
    result
}

/// "TERM" for SIGTERM.
pub fn name(signal: Signal) -> &'static str {
    signal.as_str().trim_start_matches("SIG")
}

pub fn model(signal: Signal) -> crate::model::Signal {
    crate::model::Signal {
        number: signal as i32,
        name: Some(name(signal)),
    }
}

pub fn exit(status: u8) -> u8 {
    interrupt().map_or(status, |signal| die_of(signal))
}
