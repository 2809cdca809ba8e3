//! The inside of the `smartdelay` binary, shared with its tests. This is no public API: any release may
//! change it. What stays is the command line.

pub mod cli;
pub mod schedule;
pub mod sys;
pub mod text;
