//! What the system has to do for us. No type of Unix shows through this folder, so a port to another
//! system needs no other. All `unsafe` code is here too, but for the entry point.

pub mod channel;
pub mod children;
pub mod detach;
pub mod files;
mod inherited;
mod poller;
mod process_watch;
pub mod processes;
mod relay;
pub mod signals;
pub mod sockets;
pub mod spawn;
mod stdin_guard;
pub mod terminal;
pub mod threads;
mod time;
pub mod watcher;

pub use inherited::{enter, leave};
pub use poller::{Interest, Poller, Ready, wake};
pub use process_watch::ProcessWatch;
pub use relay::relay;
pub use stdin_guard::StdinGuard;
pub use time::{at_least_last_call, at_most_last_call, earliest, is_past};
