//! The table of processes on Linux, from /proc.

use std::collections::HashMap;
use std::fs;

use super::{Pid, Process, our_pid};

/// Our descendants, at a cost that does not grow with the rest of the table. `None` if the kernel
/// does not list children, or lists them under another namespace's numbers.
pub fn descendants() -> Option<Vec<Process>> {
    let (_, our_group) = read("self").filter(|(us, _)| us.pid == our_pid())?;
    let mut unread = children(our_pid())?;
    let mut found = Vec::new();
    while let Some(pid) = unread.pop() {
        found.extend(read_beside(pid, our_group));
        unread.extend(children(pid).unwrap_or_default());
    }
    Some(found)
}

pub fn parent_and_siblings(pid: Pid) -> Option<(Pid, Vec<Pid>)> {
    let parent = read(&pid.to_string())?.0.parent;
    let mut siblings = children(parent)?;
    siblings.retain(|&sibling| sibling != pid);
    Some((parent, siblings))
}

/// Each thread has a list of its own.
fn children(parent: Pid) -> Option<Vec<Pid>> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).ok()?.flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let list = lists.reduce(|all, more| all + &more)?;
    let pids = list.split_whitespace().filter_map(|pid| pid.parse().ok());
    Some(pids.map(Pid).collect())
}

/// Its words, with a space after each. A script's begin with its interpreter.
pub fn command_line(pid: Pid) -> Option<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(&words).replace('\0', " "))
}

pub fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let Some((us, our_group)) = read("self") else {
        return Vec::new();
    };
    let table = pids.filter_map(|pid| read_beside(Pid(pid), our_group));
    if us.pid == our_pid() {
        table.collect()
    } else {
        renumber(table.collect(), us.pid)
    }
}

fn read_beside(pid: Pid, our_group: u64) -> Option<Process> {
    let (process, group) = read(&pid.to_string())?;
    Some(Process {
        in_our_group: group == our_group,
        ..process
    })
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
