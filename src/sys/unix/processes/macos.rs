//! The table of processes on macOS, from `sysctl`.

use std::ptr::null_mut;

use nix::errno::Errno;
use nix::libc;

use super::{Pid, Process, kinfo_proc};

/// The table may grow between the call that measures it and the one that reads it.
const TRIES: usize = 5;
const SPARE_ROOM: usize = 64 * kinfo_proc::SIZE;

/// There is no quicker way than [`all`].
pub fn descendants() -> Option<Vec<Process>> {
    None
}

pub fn parent_and_siblings(_: Pid) -> Option<(Pid, Vec<Pid>)> {
    None
}

pub fn command_line(_: Pid) -> Option<String> {
    None
}

pub fn all() -> Vec<Process> {
    let table = (0..TRIES).find_map(|_| read_table().ok());
    let our_group = nix::unistd::getpgrp().as_raw();
    kinfo_proc::parse(&table.unwrap_or_default(), our_group)
}

/// Unlike `proc_pidinfo`, this shows other users' processes, and what each does with signals.
fn read_table() -> nix::Result<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_ALL];
    let mut sysctl = |buffer: *mut u8, size: &mut usize| {
        let length = name.len() as libc::c_uint;
        // SAFETY: the buffer is null, which only asks for the size, or else has that size.
        Errno::result(unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                length,
                buffer.cast(),
                size,
                null_mut(),
                0,
            )
        })
    };
    let mut size = 0;
    sysctl(null_mut(), &mut size)?;
    size += SPARE_ROOM;
    let mut table = vec![0; size];
    sysctl(table.as_mut_ptr(), &mut size)?;
    table.truncate(size);
    Ok(table)
}
