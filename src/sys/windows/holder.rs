//! Splits a run with `--detach` in two. The **holder** does all of the run, and stays. The process
//! that the caller started only waits until the holder releases it.
//!
//! With no fork, the holder is a [second process](super::second_process) that begins the same command line anew. Its
//! stdin is a connection to the first process. Until the release it shares the caller's console.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::sync::Mutex;

use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

use super::events::Events;
use super::inherited::leave;
use super::interrupts::{catch_interrupts, die_if_interrupted};
use super::job::Job;
use super::local::LocalConnection;
use super::process::our_pid;
use super::second_process::SecondProcess;
use super::streams::{self, STDERR, STDIN, STDOUT, Stream};
use super::terminal;
use crate::model::{OWN_ERROR, Pid};
use crate::sys::threads::lock;

pub(super) const TITLE: &str = "smartdelay: holder";

/// In a holder, from its start until [`fork_holder`].
static CALLER: Mutex<Option<LocalConnection>> = Mutex::new(None);

/// It holds the holder and all that descends from it.
fn job_name(holder: Pid) -> String {
    format!("smartdelay-holder-{holder}")
}

pub(super) fn job_of(holder: Pid) -> io::Result<Job> {
    Job::open(&job_name(holder))
}

/// Call this before a run with `--detach` has done anything. It gives the status to exit with, or
/// `None` in the holder, which is to do the run.
pub fn run_again_as_holder(argv: &[OsString]) -> io::Result<Option<u32>> {
    if lock(&CALLER).is_some() {
        return Ok(None);
    }
    let mut events = Events::new()?;
    catch_interrupts()?;
    let (mut link, holders_end) = LocalConnection::pair()?;
    let copy = |stream: Stream| stream.duplicate().or_else(|_| streams::null());
    let second = SecondProcess {
        title: TITLE,
        streams: [holders_end, copy(STDOUT)?, copy(STDERR)?],
        folder: None,
        flags: CREATE_SUSPENDED,
    };
    let holder = second.start()?;
    // Until it has a name to hold, it dies with us.
    let job = Job::new(Some(&job_name(holder.pid()))).inspect_err(|_| holder.kill())?;
    job.take_in(&holder)?;
    holder.wake_at_end()?;
    // It may have missed an interrupt that came this early.
    die_if_interrupted();
    link.send(&serde_json::to_string(argv)?);
    loop {
        let is_released = !link.receive().is_empty();
        if let Some(status) = is_released.then_some(0).or_else(|| holder.status()) {
            job.release()?;
            die_if_interrupted();
            return Ok(Some(status));
        }
        events.wait(None);
    }
}

/// The beginning of a holder.
pub(super) fn receive_arguments() -> Vec<OsString> {
    let receive = || {
        let mut link = LocalConnection::new(STDIN.duplicate()?)?;
        STDIN.replace(streams::null()?);
        let argv = serde_json::from_str(&link.await_line().unwrap_or_default())?;
        *lock(&CALLER) = Some(link);
        io::Result::Ok(argv)
    };
    receive().unwrap_or_else(|_| leave(OWN_ERROR))
}

pub enum Forked {
    #[expect(dead_code, reason = "the first process never comes this far")]
    Caller(CallerSide),
    Holder(HolderSide),
}

/// The split has been made by [`run_again_as_holder`]. From here on the holder outlives the process that the caller started.
pub fn fork_holder(_title: &str, _: &mut Events) -> io::Result<Forked> {
    let link = lock(&CALLER).take().ok_or(io::ErrorKind::NotConnected)?;
    let job = job_of(our_pid())?;
    job.release()?;
    // A job can be found by its name only while someone has it open.
    std::mem::forget(job);
    Ok(Forked::Holder(HolderSide { link }))
}

pub struct CallerSide(Infallible);

impl CallerSide {
    pub fn wait(self, _: &mut Events) -> u32 {
        match self.0 {}
    }
}

pub struct HolderSide {
    link: LocalConnection,
}

impl HolderSide {
    /// Call this after every sleep.
    pub fn has_caller_gone(&mut self) -> bool {
        self.link.receive();
        self.link.is_closed()
    }

    /// Lets go of all that is the caller's, and lets it exit. From now on stdout and stderr are `log`.
    pub fn release(self, log: &File) {
        for stream in [STDOUT, STDERR] {
            if let Ok(log) = log.try_clone() {
                stream.replace(log);
            }
        }
        terminal::leave_console();
        self.link.send("released");
    }
}
