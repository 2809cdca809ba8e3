//! What the system has to do for us.
//!
//! The files here need nothing of one system. Those named `polled_*` and `unknown_*` stand in for what
//! only Linux has. Each system has a folder that supplies the names that are listed below, and nothing
//! else of it can be reached. At the heart are two things:
//!
//! - **Process trees.** A [`ProcessTree`] runs a command, and a [`ServiceTree`] a service. Either can
//!   be stopped with all that it has started, and tells what has happened when it is asked.
//! - **[`Events`].** The main thread sleeps there, and is woken when any of these has something to
//!   tell: a tree, an interrupt, a watcher, or a thread that calls [`wake`].

pub mod files;
#[cfg(any(not(target_os = "linux"), test))]
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "only tested there"))]
mod polled_watcher;
mod process;
pub mod sockets;
pub mod streams;
pub mod threads;
mod time;
#[cfg(unix)]
#[allow(unsafe_code, reason = "system calls")]
mod unix;
pub mod watcher;
#[cfg(windows)]
#[allow(unsafe_code, reason = "system calls")]
mod windows;

pub use self::process::{Ending, Launch, ServiceEvent, ServiceLaunch, TreeEvent, strict_bash};
pub use self::time::{GraceDeadline, earliest, is_past, with_max_grace, with_min_grace};
#[cfg(unix)]
use self::unix as platform;
#[cfg(windows)]
use self::windows as platform;
#[cfg(feature = "http")]
pub use platform::certificates;
pub use platform::{
    Bell, Cancellation, Events, Forked, HolderSide, LARGEST_STATUS, LocalConnection, LocalListener,
    ProcessTree, ProcessWatch, READER_GONE_STATUS, ReadableWatch, SHELL, SHELL_NAME,
    SHELL_NOT_FOUND_STATUS, ServiceTree, StdinGuard, StdoutWrites, TERM, Writers, catch_interrupts,
    deferred_term, delegate, die_if_interrupted, enter, exec, fault_in_script, fork_holder,
    interrupt, interrupt_count, leave, our_pid, parse_signal, relay, run_again_as_holder, shell,
    terminal, wake,
};
