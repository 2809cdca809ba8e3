//! The system's table of processes.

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

pub fn all() -> Vec<Process> {
    all_but(|_| false)
}

pub use platform::{all_but, our_children};

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;
    use std::fs;

    use super::{Pid, Process, our_pid};

    /// Without a reading of the whole table. `None` if that cannot be had.
    pub fn our_children() -> Option<Vec<Pid>> {
        let list = fs::read_to_string(format!("/proc/self/task/{}/children", our_pid())).ok()?;
        list.split_whitespace()
            .map(|pid| pid.parse().ok().map(Pid))
            .collect()
    }

    /// The table, which need not hold those that `is_unwanted`. It is read much sooner without them.
    pub fn all_but(is_unwanted: impl Fn(Pid) -> bool) -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
        let Some((us, our_group)) = read("self") else {
            return Vec::new();
        };
        let same_numbers = us.pid == our_pid();
        let pids = pids.filter(|&pid| !(same_numbers && is_unwanted(Pid(pid))));
        let table = pids.filter_map(|pid| read(&pid.to_string()));
        let table = table.map(|(process, group)| Process {
            in_our_group: group == our_group,
            ..process
        });
        if same_numbers {
            table.collect()
        } else {
            renumber(table.collect(), us.pid)
        }
    }

    /// A process, and its process group.
    fn read(name: &str) -> Option<(Process, u64)> {
        let stat = fs::read(format!("/proc/{name}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name between the two may hold any character. The fields are numbered as in proc_pid_stat(5).
        let (pid, rest) = (stat.split_once(' ')?.0, stat.rsplit_once(") ")?.1);
        let fields: Vec<&str> = rest.split(' ').collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let process = Process {
            pid: Pid(pid.parse().ok()?),
            parent: Pid(number(4)? as i32),
            in_our_group: false,
            // A process whose first thread has ended shows as a zombie while its others run.
            zombie: fields[0] == "Z" && number(20)? <= 1,
            busy: matches!(fields[0], "R" | "D"),
            started: number(22)?,
            reaped_work: number(11).unwrap_or(0),
            caught_signals: number(34).unwrap_or(0),
            ignored_signals: number(33).unwrap_or(0),
        };
        Some((process, number(5)?))
    }

    /// After `unshare --pid` with no fresh /proc, the table has an outer namespace's numbers, which would
    /// send signals astray. Gives our descendants under the numbers that `kill` takes here.
    fn renumber(table: Vec<Process>, us: Pid) -> Vec<Process> {
        let depth = numbers(us).len().saturating_sub(1);
        let (mut found, mut inner) = (Vec::new(), HashMap::from([(us, our_pid())]));
        let mut parents = vec![us];
        while let Some(parent) = parents.pop() {
            for child in table.iter().filter(|process| process.parent == parent) {
                let Some(&pid) = numbers(child.pid).get(depth) else {
                    continue;
                };
                if inner.insert(child.pid, pid).is_none() {
                    found.push(Process {
                        pid,
                        parent: inner[&parent],
                        ..*child
                    });
                    parents.push(child.pid);
                }
            }
        }
        found
    }

    /// A process's number in each namespace, from the outside in.
    fn numbers(pid: Pid) -> Vec<Pid> {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("NSpid:"))
            .unwrap_or_default();
        line.split_whitespace()
            .filter_map(|number| number.parse().ok())
            .map(Pid)
            .collect()
    }
}

#[cfg(target_os = "macos")]
mod platform {
    use std::ptr::null_mut;

    use nix::errno::Errno;
    use nix::libc;

    use super::{Pid, Process, kinfo_proc};

    /// The table may grow between the call that measures it and the one that reads it.
    const TRIES: usize = 5;
    const SPARE_ROOM: usize = 64 * kinfo_proc::SIZE;

    pub fn our_children() -> Option<Vec<Pid>> {
        None
    }

    pub fn all_but(_: impl Fn(Pid) -> bool) -> Vec<Process> {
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
}

/// A record of macOS's table, which the libc crate does not declare. The offsets are those of
/// `struct kinfo_proc` in <sys/sysctl.h>, and are the same for Apple's processors and Intel's.
#[cfg(any(target_os = "macos", test))]
mod kinfo_proc {
    use super::{Pid, Process};

    pub const SIZE: usize = 648;
    const START_SECONDS: usize = 0;
    const START_MICROSECONDS: usize = 8;
    const STATE: usize = 36;
    const PID: usize = 40;
    const IGNORED_SIGNALS: usize = 232;
    const CAUGHT_SIGNALS: usize = 236;
    const PARENT: usize = 560;
    const GROUP: usize = 564;

    const ZOMBIE: u8 = 5;

    pub fn parse(table: &[u8], our_group: i32) -> Vec<Process> {
        let (records, _) = table.as_chunks::<SIZE>();
        records
            .iter()
            .map(|record| parse_one(record, our_group))
            .collect()
    }

    fn parse_one(record: &[u8; SIZE], our_group: i32) -> Process {
        let signed = |offset| i32::from_ne_bytes(field(record, offset));
        let unsigned = |offset| u64::from(u32::from_ne_bytes(field(record, offset)));
        let start_seconds = u64::from_ne_bytes(field(record, START_SECONDS));
        Process {
            pid: Pid(signed(PID)),
            parent: Pid(signed(PARENT)),
            in_our_group: signed(GROUP) == our_group,
            zombie: record[STATE] == ZOMBIE,
            // The state says "running" for a process that sleeps too.
            busy: false,
            started: start_seconds * 1_000_000 + unsigned(START_MICROSECONDS),
            reaped_work: 0,
            ignored_signals: unsigned(IGNORED_SIGNALS),
            caught_signals: unsigned(CAUGHT_SIGNALS),
        }
    }

    fn field<const N: usize>(record: &[u8; SIZE], offset: usize) -> [u8; N] {
        std::array::from_fn(|index| record[offset + index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::signals::{self, TERM};

    /// Two records that a C compiler laid out from Apple's headers. kinfo_proc.c has their values.
    const MACOS_TABLE: &[u8] = include_bytes!("../../tests/data/kinfo_proc.bin");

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
        let int = signals::parse("INT").unwrap();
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
        assert!(us.ignores(signals::PIPE) && us.catches(signals::parse("SEGV").unwrap()));
    }

    #[test]
    #[cfg(target_os = "macos")]
    fn the_table_shows_a_process_of_root() {
        assert!(all().iter().any(|process| process.pid == Pid(1)));
    }
}
