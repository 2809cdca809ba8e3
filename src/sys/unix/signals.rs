//! Signal handlers. They only leave a note and wake the main thread.
//!
//! An **interrupt** is any signal that would end us if we had no handler for it.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::sys::signal::{SigSet, SigmaskHow};

use super::deferred_term;
use super::events::wake;
use crate::model::Signal;

pub const TERM: Signal = named(libc::SIGTERM, "TERM");
pub const KILL: Signal = named(libc::SIGKILL, "KILL");
/// The status of a command that wrote to a pipe whose reader had gone.
pub const READER_GONE_STATUS: u32 = 128 + libc::SIGPIPE as u32;

/// Those that the processor raises too. A real fault must still end us at once.
const FAULTS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
];

static OUR_PID: AtomicI32 = AtomicI32::new(0);
static FIRST_INTERRUPT: AtomicI32 = AtomicI32::new(0);
static INTERRUPT_COUNT: AtomicU64 = AtomicU64::new(0);
static CHILD_ENDED: AtomicBool = AtomicBool::new(false);
/// These hold a [`bit`] for each signal: the interrupts that have our handler, and those that have
/// come and are not yet taken, by whether a process sent them or someone typed them.
static HANDLED: AtomicU64 = AtomicU64::new(0);
static SENT: AtomicU64 = AtomicU64::new(0);
static TYPED: AtomicU64 = AtomicU64::new(0);

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::c_void);

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// Known to be from the keyboard, so our whole process group has had it.
    pub typed: bool,
}

const fn named(number: c_int, name: &'static str) -> Signal {
    Signal {
        number,
        name: Some(name),
    }
}

pub(super) fn from_number(number: c_int) -> Signal {
    let known = nix::sys::signal::Signal::try_from(number).ok();
    Signal {
        number,
        name: known.map(|signal| signal.as_str().trim_start_matches("SIG")),
    }
}

/// From a name such as "INT" or "sigint", or a number.
pub fn parse_signal(text: &str) -> Result<Signal, &'static str> {
    let name = text.trim().to_ascii_uppercase();
    let signal = match name.parse::<c_int>() {
        Ok(number) => nix::sys::signal::Signal::try_from(number),
        Err(_) => format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name)).parse(),
    };
    let signal = signal.map_err(|_| "not a signal; write one such as INT, SIGQUIT or 15")?;
    Ok(from_number(signal as c_int))
}

/// For the sake of the commands that are started from now on.
pub fn stop_ignoring(signal: Signal) {
    restore_default(signal.number);
}

/// INT and QUIT ask rather than order: a command may answer them with a question to the user.
pub fn is_from_keyboard(signal: Signal) -> bool {
    matches!(signal.number, libc::SIGINT | libc::SIGQUIT)
}

/// The signal's place in a set, as in /proc.
pub(super) fn bit(number: c_int) -> u64 {
    1 << (number - 1)
}

fn members(set: u64) -> impl Iterator<Item = c_int> {
    (1..=64).filter(move |&number| set & bit(number) != 0)
}

/// Without PIPE and XFSZ, which are meant to make a write fail.
fn interrupts() -> impl Iterator<Item = c_int> {
    use libc::{
        SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM,
        SIGXCPU,
    };
    let common = [
        SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU,
        SIGABRT,
    ];
    common
        .into_iter()
        .chain(FAULTS)
        .chain(platform::more_interrupts())
}

/// From here on an interrupt is only noted, and so is the end of a child.
pub fn catch_interrupts() -> io::Result<()> {
    OUR_PID.store(std::process::id() as i32, SeqCst);
    // While they are blocked, a signal that turns out to be ignored cannot reach our handler.
    let mut mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    for number in interrupts() {
        if handle_unless_ignored(number, note_interrupt) {
            HANDLED.fetch_or(bit(number), SeqCst);
        }
    }
    // Under `ulimit -f` a write then fails and is reported, where the signal would kill us.
    handle_unless_ignored(libc::SIGXFSZ, do_nothing);
    // Left ignored or blocked, SIGCHLD would hide the command's end.
    swap(
        libc::SIGCHLD,
        &action(note_child, libc::SA_RESTART | libc::SA_NOCLDSTOP),
    );

    use nix::sys::signal::Signal::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for signal in [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM] {
        mask.remove(signal);
    }
    Ok(mask.thread_set_mask()?)
}

/// A handler for a signal that was ignored would undo `nohup`, for the command too.
fn handle_unless_ignored(number: c_int, handler: Handler) -> bool {
    let earlier = swap(number, &action(handler, libc::SA_RESTART));
    let was_ignored = earlier.sa_sigaction == libc::SIG_IGN;
    if was_ignored {
        swap(number, &earlier);
    }
    !was_ignored
}

/// From here on an interrupt ends the process by itself, and so cannot get lost on the way to an exec.
pub(super) fn uninstall() {
    members(HANDLED.swap(0, SeqCst)).for_each(restore_default);
}

pub(super) fn restore_default(number: c_int) {
    // SAFETY: no handler is involved.
    unsafe { libc::signal(number, libc::SIG_DFL) };
}

fn action(handler: Handler, flags: c_int) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handler as usize;
    action.sa_flags = flags | libc::SA_SIGINFO;
    action
}

/// Sets a signal's action, and returns the one before.
fn swap(number: c_int, action: &libc::sigaction) -> libc::sigaction {
    // SAFETY: both pointers are to live values, and the handlers in this file make only calls that
    // are safe in one.
    unsafe {
        let mut earlier = std::mem::zeroed();
        libc::sigaction(number, action, &mut earlier);
        earlier
    }
}

extern "C" fn do_nothing(_: c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {}

extern "C" fn note_child(_: c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
    CHILD_ENDED.store(true, SeqCst);
    wake_keeping_errno();
}

extern "C" fn note_interrupt(number: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to an SA_SIGINFO handler.
    let from_process = platform::is_from_process(unsafe { &*info });
    // A child has our handlers until its exec, and must die of the signal as the command would.
    let in_child = std::process::id() as i32 != OUR_PID.load(SeqCst);
    if in_child || FAULTS.contains(&number) && !from_process {
        restore_default(number);
        // SAFETY: the call takes an integer.
        unsafe { libc::raise(number) };
        return;
    }
    if number == libc::SIGTERM && deferred_term::note() {
        return wake_keeping_errno();
    }
    let has_key = matches!(number, libc::SIGINT | libc::SIGQUIT);
    let typed = platform::TELLS_TYPED && has_key && !from_process;
    let set = if typed { &TYPED } else { &SENT };
    set.fetch_or(bit(number), SeqCst);
    INTERRUPT_COUNT.fetch_add(1, SeqCst);
    let _ = FIRST_INTERRUPT.compare_exchange(0, number, SeqCst, SeqCst);
    wake_keeping_errno();
}

fn wake_keeping_errno() {
    let errno = Errno::last_raw();
    wake();
    Errno::set_raw(errno);
}

/// The signal that has asked the run to end, if any.
pub fn interrupt() -> Option<Signal> {
    match FIRST_INTERRUPT.load(SeqCst) {
        0 => None,
        number => Some(from_number(number)),
    }
}

pub fn interrupt_count() -> u64 {
    INTERRUPT_COUNT.load(SeqCst)
}

/// The interrupts that have come since the last call.
pub fn take() -> impl Iterator<Item = Received> {
    let sent = SENT.swap(0, SeqCst);
    let typed = TYPED.swap(0, SeqCst);
    members(sent | typed).map(move |number| Received {
        signal: from_number(number),
        typed: sent & bit(number) == 0,
    })
}

/// For a command that has only just started: it missed whatever was typed before.
pub(super) fn count_typed_as_sent() {
    SENT.fetch_or(TYPED.swap(0, SeqCst), SeqCst);
}

/// Whether a child may have ended since the last call.
pub(super) fn take_child_ended() -> bool {
    CHILD_ENDED.swap(false, SeqCst)
}

/// If an interrupt has come, dies of it. That is how a shell knows to end the script around us.
pub fn die_if_interrupted() {
    let Some(signal) = interrupt() else {
        return;
    };
    uninstall();
    // QUIT was meant for the command, whose core file ours would replace.
    let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
    // SAFETY: the call takes an integer.
    unsafe { libc::raise(signal.number) };
    // PID 1 is immune to its own signals.
    std::process::exit(signal.status().cast_signed())
}

#[cfg(target_os = "linux")]
mod platform {
    use nix::libc::{self, c_int};

    pub const TELLS_TYPED: bool = true;

    pub fn more_interrupts() -> impl Iterator<Item = c_int> {
        let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX().min(64);
        [libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]
            .into_iter()
            .chain(real_time)
    }

    pub fn is_from_process(info: &libc::siginfo_t) -> bool {
        info.si_code <= libc::SI_USER
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use nix::libc::{self, c_int};

    pub fn more_interrupts() -> impl Iterator<Item = c_int> {
        [libc::SIGEMT].into_iter()
    }

    /// Ctrl-C looks here like a `kill` by the terminal's program.
    pub const TELLS_TYPED: bool = false;

    /// The kernel keeps one record of a sender for all signals, and marks no `kill` in it. The
    /// record is this signal's if it holds its number. A timer has the ID 0, and a fault our own.
    pub fn is_from_process(info: &libc::siginfo_t) -> bool {
        let is_this_signals = info.si_code == 0 && info.si_status == info.si_signo;
        is_this_signals && ![0, std::process::id() as i32].contains(&info.si_pid)
    }
}
