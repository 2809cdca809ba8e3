//! The `--share` file. All here may block, so it runs on threads.
//!
//! | bytes | hold |
//! |---|---|
//! | 32 | [`MAGIC`] |
//! | 4 × [`BELLS`] | a counter for each bell. A run is called by ringing the one that its ID picks |
//! | 8 + 8 | how many numbers the board has, and their checksum |
//! | 8 for each | those numbers. What follows is left over from a longer line |
//!
//! It never leaves the machine, so numbers are in the machine's byte order. It is written in place
//! and never synced: a write that is torn fails the checksum, and the board starts afresh.

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use crate::engine::turns::{Board, Reply, RunId, Visit};
use crate::sys::files::{self, FileId, Stamp};
use crate::sys::{Bell, threads, wake};

const MAGIC: &[u8; 32] = b"smartdelay --share, version 1\n\0\0";
const BELLS: usize = 1024;
const BOARD_AT: usize = MAGIC.len() + 4 * BELLS;
/// Room for a line of more runs than a machine can have.
const LARGEST: u64 = 16 << 20;
const LEAST_LOCK_SLEEP: Duration = Duration::from_micros(200);
const MOST_LOCK_SLEEP: Duration = Duration::from_millis(200);

/// What a visit came to.
pub(super) struct Receipt {
    pub reply: Option<Reply>,
    /// The file is ours but held no sound board, so a new one was begun.
    pub was_damaged: bool,
    /// From which count on the run has to listen to its bell.
    rings: u32,
}

pub(super) struct TurnsFile {
    path: PathBuf,
    run: RunId,
    /// Set when the run's bell has rung.
    is_called: Arc<AtomicBool>,
    /// The file in which a thread is listening to that bell.
    listening_in: Option<FileId>,
}

impl TurnsFile {
    pub(super) fn new(path: PathBuf, is_called: Arc<AtomicBool>) -> Self {
        Self {
            path,
            // A process ID would not do, since containers may share the file.
            run: RandomState::new().hash_one(()),
            is_called,
            listening_in: None,
        }
    }

    /// It opens the path anew each time, so that the runs meet again after the file was deleted.
    pub(super) fn visit(&mut self, visit: &Visit) -> Result<Receipt> {
        let file = files::without_waiting()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.path)?;
        let metadata = files::metadata_of(&file)?;
        ensure!(metadata.is_file(), "not a regular file");
        lock(&file)?;
        let updated = self.update(&file, visit);
        files::unlock(&file)?;
        let (receipt, called) = updated?;
        // After the lock is free, since those who are called want it at once.
        for offset in called {
            Bell::at(&file, offset)?.wake();
        }
        let id = Some(Stamp::of(&metadata).id);
        let is_in_line = receipt.reply.is_some_and(|reply| reply.place.is_some());
        if is_in_line && self.listening_in != id {
            self.listening_in = id;
            let (offset, is_called) = (bell_of(self.run), self.is_called.clone());
            let path = self.path.clone();
            // If it fails, the run still looks for its turn now and then.
            threads::start(move || drop(listen(file, &path, offset, receipt.rings, &is_called)))?;
        }
        Ok(receipt)
    }

    /// Also gives the offsets of the bells that it has rung.
    fn update(&self, mut file: &File, visit: &Visit) -> Result<(Receipt, BTreeSet<usize>)> {
        let mut bytes = vec![0; file.metadata()?.len().min(LARGEST) as usize];
        file.read_exact(&mut bytes)?;
        // An empty file is a new one: mktemp makes those, and so does a first run in order to lock it.
        let is_new = bytes.is_empty();
        ensure!(
            is_new || bytes.starts_with(MAGIC),
            "not a file of --share, so it is left as it is"
        );
        let stored = bytes.get(BOARD_AT..).and_then(decode);
        let was_damaged = stored.is_none() && !is_new;
        let mut board = stored.unwrap_or_default();
        // Read under the lock, so that only a jump of the clock puts visits out of order.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let visited = board.visit(now, self.run, visit);

        bytes.resize(BOARD_AT, 0);
        bytes[..MAGIC.len()].copy_from_slice(MAGIC);
        let called: BTreeSet<usize> = visited.called.into_iter().map(bell_of).collect();
        for &offset in &called {
            let rings = count_at(&bytes, offset).wrapping_add(1);
            bytes[offset..][..4].copy_from_slice(&rings.to_ne_bytes());
        }
        encode(&board, &mut bytes);
        file.rewind()?;
        file.write_all(&bytes)?;
        let receipt = Receipt {
            reply: visited.reply,
            was_damaged,
            rings: count_at(&bytes, bell_of(self.run)),
        };
        Ok((receipt, called))
    }
}

/// Tries ever less often, for as long as it takes. In the kernel's queue for a lock each process has
/// to be scheduled before the next can be, which takes a thousand of them seconds on a busy machine.
fn lock(file: &File) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match files::lock_until(file, began) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result,
        }
        std::thread::sleep(began.elapsed().clamp(LEAST_LOCK_SLEEP, MOST_LOCK_SLEEP));
    }
}

/// The offset of a run's bell. Runs that have the same one only make a needless visit.
fn bell_of(run: RunId) -> usize {
    MAGIC.len() + 4 * (run as usize % BELLS)
}

fn count_at(bytes: &[u8], offset: usize) -> u32 {
    let count = bytes[offset..].first_chunk().copied();
    u32::from_ne_bytes(count.unwrap_or_default())
}

/// Wakes the main thread whenever the bell at `offset` has rung. It ends only with an error.
fn listen(
    file: File,
    path: &Path,
    offset: usize,
    mut rings: u32,
    is_called: &AtomicBool,
) -> io::Result<()> {
    let bell = Bell::at(&file, offset)?;
    // A user frees the runs in line by deleting the file. Where an open file can keep that from
    // taking effect, it is closed between looks.
    let kept = (!files::OPEN_FILES_BLOCK_REPLACING).then_some(file);
    loop {
        bell.wait(rings)?;
        let mut count = [0; 4];
        let mut read = |file: &File| files::read_exact_at(file, &mut count, offset as u64);
        match &kept {
            Some(file) => read(file)?,
            None => {
                // A virus scanner may have it for a moment. The next look is soon.
                if File::open(path).and_then(|file| read(&file)).is_err() {
                    continue;
                }
            }
        }
        if count != rings.to_ne_bytes() {
            rings = u32::from_ne_bytes(count);
            is_called.store(true, SeqCst);
            wake();
        }
    }
}

fn encode(board: &Board, bytes: &mut Vec<u8>) {
    let numbers = board.to_numbers();
    let head = [numbers.len() as u64, checksum(&numbers)];
    for number in head.into_iter().chain(numbers) {
        bytes.extend_from_slice(&number.to_ne_bytes());
    }
}

fn decode(bytes: &[u8]) -> Option<Board> {
    let (chunks, _) = bytes.as_chunks();
    let mut stored = chunks.iter().copied().map(u64::from_ne_bytes);
    let (length, sum) = (usize::try_from(stored.next()?).ok()?, stored.next()?);
    let numbers: Vec<u64> = stored.take(length).collect();
    Board::from_numbers(&numbers).filter(|_| checksum(&numbers) == sum)
}

/// FNV-1a over whole numbers. The standard library's hash may differ between two builds.
fn checksum(numbers: &[u64]) -> u64 {
    let add = |sum: u64, number: &u64| (sum ^ number).wrapping_mul(0x100_0000_01b3);
    numbers.iter().fold(0xcbf2_9ce4_8422_2325, add)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::thread;

    use super::*;

    #[test]
    fn a_ring_is_heard_though_the_file_was_out_of_reach_before() {
        let folder = tempfile::tempdir().unwrap();
        let (path, aside) = (folder.path().join("turns"), folder.path().join("aside"));
        fs::write(&aside, 0u32.to_ne_bytes()).unwrap();
        let open = || File::options().read(true).write(true).open(&aside).unwrap();
        let (listened, mut rung) = (open(), open());
        let is_called = Arc::new(AtomicBool::new(false));
        let listener = thread::spawn({
            let (path, is_called) = (path.clone(), is_called.clone());
            move || listen(listened, &path, 0, 0, &is_called)
        });
        // Time for a few looks that fail. The test passes however few there were.
        thread::sleep(Duration::from_millis(300));

        rung.write_all(&1u32.to_ne_bytes()).unwrap();
        Bell::at(&rung, 0).unwrap().wake();
        fs::write(&path, 1u32.to_ne_bytes()).unwrap();
        while !is_called.load(SeqCst) {
            assert!(!listener.is_finished(), "{:?}", listener.join());
            thread::sleep(Duration::from_millis(5));
        }
    }
}
