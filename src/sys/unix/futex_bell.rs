//! Wakes another process through a file that both have open, on Linux.
//!
//! File events would wake every process that watches, and a user gets only 128 watchers. A futex has
//! no such limit, and also works between containers.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;

use nix::libc;

/// A counter of four bytes in a file. To ring it, write a new count and then call [`Self::wake`].
pub struct Bell {
    /// From the start of the file. Only the kernel reads it, so a file that shrinks cannot crash us.
    mapping: *mut c_void,
    length: usize,
    offset: usize,
}

impl Bell {
    /// The `offset` is a multiple of 4.
    pub fn at(file: &File, offset: usize) -> io::Result<Self> {
        let (length, fd) = (offset + 4, file.as_raw_fd());
        // SAFETY: it makes a new mapping, at an address of the kernel's choice.
        let mapping = unsafe {
            libc::mmap(
                ptr::null_mut(),
                length,
                libc::PROT_READ,
                libc::MAP_SHARED,
                fd,
                0,
            )
        };
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            mapping,
            length,
            offset,
        })
    }

    pub fn wake(&self) {
        let _ = self.futex(libc::FUTEX_WAKE, i32::MAX.cast_unsigned());
    }

    /// Blocks while the counter holds `count`, in the machine's byte order. It may return sooner.
    pub fn wait(&self, count: u32) -> io::Result<()> {
        match self.futex(libc::FUTEX_WAIT, count) {
            Ok(_) | Err(nix::Error::EAGAIN | nix::Error::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn futex(&self, operation: libc::c_int, value: u32) -> nix::Result<libc::c_long> {
        let counter = self.mapping.wrapping_byte_add(self.offset);
        let no_timeout = ptr::null::<c_void>();
        // SAFETY: the kernel checks the address, and these operations do not write to it.
        nix::Error::result(unsafe {
            libc::syscall(libc::SYS_futex, counter, operation, value, no_timeout)
        })
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing refers to it.
        unsafe { libc::munmap(self.mapping, self.length) };
    }
}
