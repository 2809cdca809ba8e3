//! Threads for probes: few while those are quick, and more when some hang, up to a bound.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::sys::{is_past, threads};

/// This many threads are started as soon as there is work for them.
const EAGER: usize = 2;
/// How often to see whether the queue is moving.
const REVIEW_EVERY: Duration = Duration::from_millis(4);
/// The threads are doubled if, at their present pace, the queue would outlast this many reviews.
const REVIEWS_TO_DRAIN: usize = 10;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct WorkQueue {
    waiting: VecDeque<Work>,
    idle_threads: usize,
    /// How much has left the queue since the last review.
    taken: usize,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<WorkQueue>,
    has_work: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, WorkQueue> {
        threads::lock(&self.queue)
    }

    fn next(&self) -> Work {
        let mut queue = self.lock();
        loop {
            if let Some(work) = queue.waiting.pop_front() {
                queue.taken += 1;
                return work;
            }
            queue.idle_threads += 1;
            queue = self
                .has_work
                .wait(queue)
                .unwrap_or_else(PoisonError::into_inner);
            queue.idle_threads -= 1;
        }
    }
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    threads: usize,
    most_threads: usize,
    review_at: Option<Instant>,
}

impl Pool {
    pub(super) fn new(most_threads: usize) -> Self {
        Self {
            shared: Arc::default(),
            threads: 0,
            most_threads,
            review_at: None,
        }
    }

    pub(super) fn submit(&mut self, work: impl FnOnce() + Send + 'static) {
        let mut queue = self.shared.lock();
        queue.waiting.push_back(Box::new(work));
        let has_taker = queue.waiting.len() <= queue.idle_threads;
        drop(queue);
        if has_taker {
            return self.shared.has_work.notify_one();
        }
        if self.threads < EAGER {
            self.grow(1);
        }
        if self.threads == 0 {
            // Where no thread is to be had, a probe that may block is better than none.
            return self.shared.next()();
        }
        self.review_at
            .get_or_insert_with(|| Instant::now() + REVIEW_EVERY);
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        self.review_at
    }

    /// Adds threads if the queue is not moving.
    pub(super) fn tend(&mut self) {
        if !is_past(self.review_at) {
            return;
        }
        let mut queue = self.shared.lock();
        let waiting = queue.waiting.len();
        let taken = std::mem::take(&mut queue.taken);
        drop(queue);
        if waiting > taken * REVIEWS_TO_DRAIN {
            self.grow(self.threads.min(waiting));
        }
        let may_grow = waiting > 0 && self.threads < self.most_threads;
        self.review_at = may_grow.then(|| Instant::now() + REVIEW_EVERY);
    }

    fn grow(&mut self, by: usize) {
        for _ in 0..by.min(self.most_threads - self.threads) {
            let shared = self.shared.clone();
            let serve = move || loop {
                shared.next()();
            };
            match threads::start(serve) {
                Ok(()) => self.threads += 1,
                // The system has no more to give.
                Err(_) => return self.most_threads = self.threads,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::sync::{RwLock, mpsc};

    use super::*;

    /// Tends the pool until it has nothing left to review.
    fn settle(pool: &mut Pool) {
        while let Some(moment) = pool.next_timeout() {
            std::thread::sleep(moment.saturating_duration_since(Instant::now()));
            pool.tend();
        }
    }

    /// Submits work that hangs until `gate` is unlocked, and counts how much of it has begun.
    fn hang(pool: &mut Pool, count: usize, gate: &Arc<RwLock<()>>) -> Arc<AtomicUsize> {
        let begun = Arc::new(AtomicUsize::new(0));
        for _ in 0..count {
            let (gate, begun) = (gate.clone(), begun.clone());
            pool.submit(move || {
                begun.fetch_add(1, SeqCst);
                drop(gate.read());
            });
        }
        begun
    }

    #[test]
    fn work_that_hangs_holds_up_no_other() {
        let (mut pool, gate) = (Pool::new(100), Arc::new(RwLock::new(())));
        let _closed = gate.write();
        hang(&mut pool, 20, &gate);
        let (sender, result) = mpsc::channel();
        pool.submit(move || sender.send("done").unwrap());
        settle(&mut pool);
        assert_eq!(result.recv(), Ok("done"));
    }

    #[test]
    fn no_more_than_the_bound_is_under_way() {
        let (mut pool, gate) = (Pool::new(5), Arc::new(RwLock::new(())));
        let _closed = gate.write();
        let begun = hang(&mut pool, 20, &gate);
        settle(&mut pool);
        assert_eq!(pool.threads, 5);
        assert!(begun.load(SeqCst) <= 5);
    }
}
