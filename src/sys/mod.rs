//! What the system has to do for us. All platform differences are in here, and all `unsafe` code but `main`.

mod events;
mod inherited;
pub mod io;
mod lifeline;
pub mod processes;
mod relay;
pub mod signals;
pub mod spawn;
pub mod terminal;
mod watcher;

pub use events::{Events, earliest, is_past};
pub use inherited::enter;
pub use lifeline::Lifeline;
pub use nix::poll::PollFd;
pub use nix::sys::signal::Signal;
pub use nix::unistd::Pid;
pub use relay::relay;
pub use watcher::{Sight, Watcher};

/// An error as the end of a sentence: "permission denied", without "(os error 13)".
pub fn describe(error: &std::io::Error) -> String {
    let text = error.to_string();
    let mut text = text
        .split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned();
    if error.raw_os_error().is_some() {
        text.make_ascii_lowercase();
    }
    text
}
