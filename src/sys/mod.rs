//! What the system has to do for us. All platform differences are in here, and all `unsafe` code but `main`.

mod events;
pub mod files;
mod inherited;
pub mod io;
mod lifeline;
pub mod processes;
mod relay;
pub mod signals;
pub mod sockets;
pub mod spawn;
pub mod terminal;
pub mod threads;
mod time;
mod watcher;

pub use events::Events;
pub use inherited::enter;
pub use lifeline::Lifeline;
pub use nix::poll::PollFd;
pub use nix::sys::signal::Signal;
pub use nix::unistd::Pid;
pub use relay::relay;
pub use time::{earliest, is_past, last_call, with_last_call};
pub use watcher::{Sight, Watcher};
