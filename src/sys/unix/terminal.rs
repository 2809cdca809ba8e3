//! The terminal: its modes, its width, and whether it is ours to draw on.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};

use nix::libc;
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::sys::streams::{STDERR, STDOUT, StreamKind};

/// The modes from before a command, which cannot put them back if it is killed at a password prompt.
pub struct Modes {
    terminal: File,
    saved: Termios,
}

impl Modes {
    pub fn save() -> Option<Self> {
        let terminal = File::open("/dev/tty").ok()?;
        let saved = tcgetattr(&terminal).ok()?;
        // In the background we would be saving the modes of the shell's line editor.
        in_foreground(&terminal).then_some(Self { terminal, saved })
    }

    pub fn restore(self) {
        let Ok(now) = tcgetattr(&self.terminal) else {
            return;
        };
        // A pager further down the pipeline reads key by key, and would break. A prompt reads lines.
        let paging =
            STDOUT.kind() == StreamKind::Pipe && !now.local_flags.contains(LocalFlags::ICANON);
        if now != self.saved && !paging && in_foreground(&self.terminal) {
            let _ = tcsetattr(&self.terminal, SetArg::TCSANOW, &self.saved);
        }
    }
}

fn in_foreground(terminal: impl AsFd) -> bool {
    tcgetpgrp(terminal) == Ok(getpgrp())
}

/// The columns of the terminal on stderr, unless we are a background job of it.
pub fn width() -> Option<usize> {
    if tcgetpgrp(STDERR.0).is_ok() && !in_foreground(STDERR.0) {
        return None;
    }
    let mut size = libc::winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: TIOCGWINSZ writes one `winsize`.
    unsafe { libc::ioctl(STDERR.0.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    Some(if size.ws_col == 0 {
        80
    } else {
        size.ws_col.into()
    })
}
