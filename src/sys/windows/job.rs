//! A job object: a process and all that it starts. Until the job is released, they die with us.
//!
//! No process may break away from it. Git's bash would take that leave for all that it starts.

use std::cell::RefCell;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{DuplicateHandle, ERROR_MORE_DATA};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_PROCESS_ID_LIST, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, OpenJobObjectW,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::SystemServices::{JOB_OBJECT_QUERY, JOB_OBJECT_SET_ATTRIBUTES};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, GetCurrentProcess, OpenThread, PROCESS_DUP_HANDLE, PROCESS_QUERY_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::interrupts::KILL;
use super::process::Process;
use super::win32::{check, has_code, own, wide};
use crate::model::Pid;
use crate::sys::TreeEvent;

/// How long to go on killing. Only a process that is stuck in the kernel lasts that long.
pub(super) const KILL_TIMEOUT: Duration = Duration::from_secs(2);
/// How often to ask whether a job that is being stopped is empty. Its own messages may be lost.
pub(super) const ASK_EVERY: Duration = Duration::from_millis(5);

pub(super) struct Job {
    handle: OwnedHandle,
    /// Windows may strike them off the job while they still hold their files and ports.
    killed: RefCell<Vec<Process>>,
}

impl Job {
    /// Other processes of our user can [open](Self::open) one that has a `name`.
    pub(super) fn new(name: Option<&str>) -> io::Result<Self> {
        let name = name.map(wide);
        let name = name.as_ref().map_or(null(), Vec::as_ptr);
        // SAFETY: the name ends in a NUL, and both pointers may be null.
        let job = Self::of(unsafe { own(CreateJobObjectW(null(), name)) }?);
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(job)
    }

    pub(super) fn open(name: &str) -> io::Result<Self> {
        let rights = JOB_OBJECT_QUERY | JOB_OBJECT_SET_ATTRIBUTES;
        let name = wide(name);
        // SAFETY: the name ends in a NUL.
        unsafe { own(OpenJobObjectW(rights, 0, name.as_ptr())) }.map(Self::of)
    }

    fn of(handle: OwnedHandle) -> Self {
        Self {
            handle,
            killed: RefCell::default(),
        }
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        // SAFETY: the value is of the class that is named, and of the size that is given.
        check(unsafe {
            SetInformationJobObject(
                self.handle.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })
    }

    /// From now on its processes outlive us.
    pub(super) fn release(&self) -> io::Result<()> {
        self.set_limits(0)
    }

    /// If `pid` is in the job, it is given a handle on it. The job then ends with the last of us.
    pub(super) fn share_with(&self, pid: Pid) -> io::Result<()> {
        let process = Process::open(pid, PROCESS_DUP_HANDLE | PROCESS_QUERY_INFORMATION)?;
        if !self.contains(&process) {
            return Ok(());
        }
        let (job, mut theirs) = (self.handle.as_raw_handle(), null_mut());
        // SAFETY: the handles are open. The new one has no rights, and means nothing in this process.
        check(unsafe {
            DuplicateHandle(
                GetCurrentProcess(),
                job,
                process.raw(),
                &mut theirs,
                0,
                0,
                0,
            )
        })
    }

    /// Starts `command` with these creation `flags`. It is in the job before its first instruction.
    pub(super) fn spawn(&self, mut command: Command, flags: u32) -> io::Result<Process> {
        let process = Process::new(command.creation_flags(flags | CREATE_SUSPENDED).spawn()?);
        self.take_in(&process)?;
        Ok(process)
    }

    /// Adds a process that was started suspended, and lets it run. If that fails, it is killed.
    pub(super) fn take_in(&self, process: &Process) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.handle.as_raw_handle(), process.raw()) })
            .and_then(|()| resume(process.pid()))
            .inspect_err(|_| process.kill())
    }

    pub(super) fn contains(&self, process: &Process) -> bool {
        let mut is_in_job = 0;
        // SAFETY: both handles are open, and the call writes one integer.
        unsafe { IsProcessInJob(process.raw(), self.handle.as_raw_handle(), &mut is_in_job) };
        is_in_job != 0
    }

    pub(super) fn kill(&self) {
        self.killed.replace(self.members());
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.handle.as_raw_handle(), KILL.status()) };
    }

    /// Its live processes. A console's host is left out, since it only follows its clients.
    pub(super) fn members(&self) -> Vec<Process> {
        let mut members = self.listed_members();
        let is_listed = |pid| members.iter().any(|member| member.pid() == pid);
        let mut dying = self.killed.borrow().clone();
        dying.retain(|process| !process.has_ended() && !is_listed(process.pid()));
        members.extend(dying);
        members
    }

    fn listed_members(&self) -> Vec<Process> {
        let mut pids = self.pids();
        loop {
            let members: Vec<_> = pids.iter().filter_map(|&pid| self.member(pid)).collect();
            if !members.is_empty() {
                return members;
            }
            // One that has ended since the listing may have started another first.
            let listed = std::mem::replace(&mut pids, self.pids());
            if pids.iter().all(|pid| listed.contains(pid)) {
                return members;
            }
        }
    }

    fn member(&self, pid: Pid) -> Option<Process> {
        let limited = PROCESS_QUERY_LIMITED_INFORMATION;
        // Wine tells a process's job only with the first. Windows grants only the last for an elevated process.
        let rights = [
            PROCESS_QUERY_INFORMATION | PROCESS_TERMINATE,
            limited | PROCESS_TERMINATE,
            limited,
        ];
        let process = rights
            .into_iter()
            .find_map(|rights| Process::open(pid, rights).ok())?;
        let is_console_host = || {
            let program = process.program().unwrap_or_default();
            (program.file_name()).is_some_and(|name| name.eq_ignore_ascii_case("conhost.exe"))
        };
        // Since the listing, the ID may have been given to a stranger.
        (self.contains(&process) && !process.has_ended() && !is_console_host()).then_some(process)
    }

    fn pids(&self) -> Vec<Pid> {
        const FIRST: usize = std::mem::offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList)
            / size_of::<usize>();
        let mut buffer = vec![0usize; 64];
        loop {
            // SAFETY: the buffer is as large as is said, and aligned as the list is.
            let listed = check(unsafe {
                QueryInformationJobObject(
                    self.handle.as_raw_handle(),
                    JobObjectBasicProcessIdList,
                    buffer.as_mut_ptr().cast(),
                    size_of_val(&buffer[..]) as u32,
                    null_mut(),
                )
            });
            match listed {
                Err(error) if has_code(&error, ERROR_MORE_DATA) => {
                    buffer = vec![0; 4 * buffer.len()]
                }
                _ => break,
            }
        }
        // SAFETY: the buffer is longer than the list's head, for which any bytes are valid.
        let head = unsafe { &*buffer.as_ptr().cast::<JOBOBJECT_BASIC_PROCESS_ID_LIST>() };
        let ids = buffer[FIRST..].iter();
        let ids = ids.take(head.NumberOfProcessIdsInList as usize);
        ids.map(|&id| Pid(id as i32)).collect()
    }
}

/// What to tell of `processes` that are about to be killed.
pub(super) fn kill_event(processes: &[Process]) -> Option<TreeEvent> {
    let count = processes.len();
    let ending = if count == 1 { "" } else { "es" };
    (count > 0).then(|| TreeEvent::SignalSent(format!("killed {count} process{ending}")))
}

/// What to tell of a `process` that has outlasted [`KILL_TIMEOUT`].
pub(super) fn survivor(process: &Process) -> TreeEvent {
    let pid = process.pid();
    TreeEvent::Warning(format!("process {pid} was killed, but is still there"))
}

/// The standard library keeps no handle on a new process's thread, so that has to be looked up.
fn resume(pid: Pid) -> io::Result<()> {
    let mut entry = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..Default::default()
    };
    // SAFETY: the entry states its size, and each handle is open while it is used.
    unsafe {
        let snapshot = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        check(Thread32First(snapshot.as_raw_handle(), &mut entry))?;
        loop {
            if entry.th32OwnerProcessID == pid.0.cast_unsigned() {
                let thread = own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
                match ResumeThread(thread.as_raw_handle()) {
                    u32::MAX => return Err(io::Error::last_os_error()),
                    // It was not suspended, so another program has put it there.
                    0 => {}
                    _ => return Ok(()),
                }
            }
            check(Thread32Next(snapshot.as_raw_handle(), &mut entry))?;
        }
    }
}
