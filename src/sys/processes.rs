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
    use nix::libc;

    use super::{Pid, Process};

    pub fn our_children() -> Option<Vec<Pid>> {
        None
    }

    pub fn all_but(_: impl Fn(Pid) -> bool) -> Vec<Process> {
        // SAFETY: with no buffer the call only counts.
        let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
        let mut pids: Vec<libc::pid_t> = vec![0; count.max(0) as usize + 64];
        // SAFETY: the size is the buffer's.
        let count = unsafe {
            libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32)
        };
        pids.into_iter()
            .take(count.max(0) as usize)
            .filter_map(read)
            .collect()
    }

    fn read(pid: libc::pid_t) -> Option<Process> {
        let size = size_of::<libc::proc_bsdinfo>() as i32;
        // SAFETY: all zeroes is a valid `proc_bsdinfo`, and the size is its own. The 1 asks for zombies too.
        let info = unsafe {
            let mut info: libc::proc_bsdinfo = std::mem::zeroed();
            let filled =
                libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 1, (&raw mut info).cast(), size);
            (filled == size).then_some(info)?
        };
        Some(Process {
            pid: Pid(pid),
            parent: Pid(info.pbi_ppid as i32),
            in_our_group: info.pbi_pgid as i32 == nix::unistd::getpgrp().as_raw(),
            zombie: info.pbi_status == libc::SZOMB,
            started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
            ..Process::child(Pid(pid))
        })
    }
}
