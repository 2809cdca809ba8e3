//! A record of macOS's table, which the libc crate does not declare. The offsets are those of
//! `struct kinfo_proc` in <sys/sysctl.h>, and are the same for Apple's processors and Intel's.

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
