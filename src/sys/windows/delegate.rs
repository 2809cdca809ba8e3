//! Leaves a run to another smartdelay, and stays to see how it ends.

use std::io;
use std::process::Command;

use super::interrupts::catch_interrupts;
use crate::model::OWN_ERROR;

/// Runs `command`, a smartdelay, to its end, and gives its status.
///
/// We outlive Ctrl-C, which reaches it through the console. It is in no job of ours, since it may detach a service.
pub fn delegate(command: &mut Command) -> io::Result<u32> {
    catch_interrupts()?;
    Ok(command
        .status()?
        .code()
        .map_or(OWN_ERROR, i32::cast_unsigned))
}
