//! What the system has to do for us. No type of Unix shows through this folder, so a port to another
//! system needs no other. All `unsafe` code is here too, but for the entry point.

pub mod channel;
pub mod children;
pub mod detach;
pub mod files;
mod holder;
mod inherited;
mod poller;
mod process_watch;
pub mod processes;
mod relay;
pub mod signals;
pub mod sockets;
pub mod spawn;
pub mod terminal;
pub mod threads;
mod time;
pub mod watcher;

pub use holder::Holder;
pub use inherited::{enter, leave};
pub use poller::{Interest, Poller, Ready, wake};
pub use process_watch::ProcessWatch;
pub use relay::relay;
pub use time::{earliest, is_past, last_call, with_last_call};
