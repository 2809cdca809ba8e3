//! Linux and macOS. `sys/mod.rs` lists what the rest of the program may use.

#[cfg_attr(target_os = "linux", path = "futex_bell.rs")]
#[cfg_attr(not(target_os = "linux"), path = "../polled_bell.rs")]
mod bell;
#[cfg(feature = "http")]
pub mod certificates;
mod children;
pub mod deferred_term;
mod delegate;
mod descriptors;
mod events;
pub mod files;
mod holder;
mod inherited;
#[cfg(target_os = "linux")]
mod inotify;
mod job;
mod keeper;
mod local;
mod members;
mod own_session;
mod process_tree;
mod process_watch;
mod processes;
mod relay;
mod sentinel;
mod service_tree;
mod signals;
pub mod sockets;
mod spawn;
mod stdin_guard;
mod stdout_writes;
pub mod streams;
pub mod terminal;
mod threads;
#[cfg_attr(target_os = "linux", path = "writers.rs")]
#[cfg_attr(not(target_os = "linux"), path = "../unknown_writers.rs")]
mod writers;

#[cfg(not(target_os = "linux"))]
pub use super::polled_watcher::Watcher;
pub use bell::Bell;
pub use children::our_pid;
pub use delegate::delegate;
pub use events::{Cancellation, Events, ReadableWatch, wake};
pub use holder::{Forked, HolderSide, fork_holder, run_again_as_holder};
pub use inherited::{enter, leave};
#[cfg(target_os = "linux")]
pub use inotify::Watcher;
pub use local::{LocalConnection, LocalListener};
pub use process_tree::ProcessTree;
pub use process_watch::ProcessWatch;
pub use relay::relay;
pub use service_tree::ServiceTree;
pub use signals::{
    READER_GONE_STATUS, TERM, catch_interrupts, die_if_interrupted, interrupt, interrupt_count,
    parse_signal,
};
pub use spawn::{
    LARGEST_STATUS, SHELL, SHELL_NAME, SHELL_NOT_FOUND_STATUS, exec, fault_in_script, shell,
};
pub use stdin_guard::StdinGuard;
pub use stdout_writes::StdoutWrites;
pub use threads::{most_probes, start_thread};
pub use writers::Writers;
