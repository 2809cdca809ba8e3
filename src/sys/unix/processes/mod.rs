//! The system's table of processes.

#[cfg(any(target_os = "macos", test))]
mod kinfo_proc;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

pub use self::platform::{all, command_line, descendants, parent_and_siblings};
use super::children::our_pid;
use super::signals::bit;
use crate::model::{Pid, Signal};

/// Names a process for good, though its PID may be given out again.
pub type ProcessId = (Pid, u64);

#[derive(Clone, Copy, PartialEq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub in_our_group: bool,
    pub zombie: bool,
    /// It is computing or in a system call that cannot be interrupted, rather than waiting.
    pub busy: bool,
    /// In the system's own unit.
    started: u64,
    /// Grows whenever it reaps a child, so that two readings differ if a command ran in between.
    reaped_work: u64,
    ignored_signals: u64,
    caught_signals: u64,
}

impl Process {
    /// All that is known of our own child where the table cannot be read.
    pub fn child(pid: Pid) -> Self {
        Self {
            pid,
            parent: our_pid(),
            in_our_group: true,
            zombie: false,
            busy: false,
            started: 0,
            reaped_work: 0,
            ignored_signals: 0,
            caught_signals: 0,
        }
    }

    pub fn id(&self) -> ProcessId {
        (self.pid, self.started)
    }

    pub fn ignores(&self, signal: Signal) -> bool {
        self.ignored_signals & bit(signal.number) != 0
    }

    pub fn catches(&self, signal: Signal) -> bool {
        self.caught_signals & bit(signal.number) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::{TERM, parse_signal};

    /// Two records that a C compiler laid out from Apple's headers. kinfo_proc.c has their values.
    const MACOS_TABLE: &[u8] = include_bytes!("../../../../tests/data/kinfo_proc.bin");

    #[test]
    fn a_record_of_macos_gives_the_process_and_its_family() {
        let table = kinfo_proc::parse(MACOS_TABLE, 500);
        let read: Vec<_> = table
            .iter()
            .map(|process| {
                (
                    process.id(),
                    process.parent,
                    process.in_our_group,
                    process.zombie,
                )
            })
            .collect();
        assert_eq!(
            read,
            [
                ((Pid(501), 1_700_000_000_000_250), Pid(400), true, false),
                ((Pid(70_000), 1_700_000_001_000_000), Pid(501), false, true),
            ]
        );
    }

    #[test]
    fn a_record_of_macos_tells_ignored_signals_from_caught_ones() {
        let process = kinfo_proc::parse(MACOS_TABLE, 500)[0];
        let int = parse_signal("INT").unwrap();
        assert!(process.ignores(int) && !process.ignores(TERM));
        assert!(process.catches(TERM) && !process.catches(int));
    }

    #[test]
    fn the_table_shows_us_and_what_we_do_with_signals() {
        let us = all().into_iter().find(|process| process.pid == our_pid());
        let us = us.unwrap();
        assert_eq!(us.parent.0, nix::unistd::getppid().as_raw());
        assert!(us.in_our_group && !us.zombie);
        // Rust's runtime has set these two.
        assert!(
            us.ignores(parse_signal("PIPE").unwrap()) && us.catches(parse_signal("SEGV").unwrap())
        );
    }

    #[test]
    #[cfg(target_os = "macos")]
    fn the_table_shows_a_process_of_root() {
        assert!(all().iter().any(|process| process.pid == Pid(1)));
    }
}
