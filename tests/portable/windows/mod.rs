//! What only Windows has, or has otherwise.

mod commands;
mod ctrl_c;
mod paths;
mod refusals;
mod statuses;
