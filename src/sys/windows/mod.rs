//! Windows 10 and later. `sys/mod.rs` lists what the rest of the program may use.

mod access;
#[path = "../polled_bell.rs"]
mod bell;
#[cfg(feature = "http")]
pub mod certificates;
mod command;
pub mod deferred_term;
mod delegate;
mod events;
pub mod files;
mod holder;
mod inherited;
mod interrupts;
mod job;
mod local;
mod pipes;
mod process;
mod process_tree;
mod process_watch;
mod relay;
mod second_process;
mod service_tree;
pub mod sockets;
mod stand_ins;
mod stdin_reader;
pub mod streams;
pub mod terminal;
mod threads;
mod win32;
#[path = "../unknown_writers.rs"]
mod writers;

pub use super::polled_watcher::Watcher;
pub use bell::Bell;
pub use command::{
    LARGEST_STATUS, SHELL, SHELL_NAME, SHELL_NOT_FOUND_STATUS, fault_in_script, shell,
};
pub use delegate::delegate;
pub use events::{Cancellation, Events, wake};
pub use holder::{Forked, HolderSide, fork_holder, run_again_as_holder};
pub use inherited::{enter, leave};
pub use interrupts::{
    READER_GONE_STATUS, TERM, catch_interrupts, die_if_interrupted, interrupt, interrupt_count,
    parse_signal,
};
pub use local::{LocalConnection, LocalListener};
pub use process::our_pid;
pub use process_tree::{ProcessTree, exec};
pub use process_watch::ProcessWatch;
pub use relay::relay;
pub use service_tree::ServiceTree;
pub use stand_ins::{ReadableWatch, StdinGuard, StdoutWrites};
pub use threads::{most_probes, start_thread};
pub use writers::Writers;
