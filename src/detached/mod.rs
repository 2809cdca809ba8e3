//! Services that outlive the line that started them.
//!
//! `--detach` leaves a [`Holder`]: a smartdelay that has started its services as any run does, and
//! stays. It listens in a folder, and whoever wants to know of its services or to stop them asks
//! it. Nothing in the folder names a process or a script. docs/reference.md gives
//! the folder and the protocol, which every later release must go on understanding.

mod claim;
mod folder;
mod free_port;
mod holder;
mod logs;
mod protocol;
mod remote;
mod status;
mod stop;
mod supervisor;

pub use claim::{Claim, ClaimLimits, DetachConfig, JoinedHolder, claim};
pub use folder::{folder_for_runs_in, is_name_in_use};
pub use free_port::free_port;
pub use holder::{Holder, HolderRequest};
pub use logs::follow_logs;
pub use status::show_status;
pub use stop::stop;
pub use supervisor::{AdoptedStop, Supervisor, SupervisorEvent};

/// Names the folder, in place of `.smartdelay`.
pub const FOLDER_VARIABLE: &str = "SMARTDELAY_DIR";
/// Names the socket of the `--supervise` that we run under.
const SUPERVISOR_VARIABLE: &str = "SMARTDELAY_SUPERVISOR";

/// `None` if it is unset or empty.
pub fn path_variable(name: &str) -> Option<std::path::PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(Into::into)
}
