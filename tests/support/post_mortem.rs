//! What a failing test prints of each script that it still holds, so that a hang explains itself.

use std::fs;
use std::path::Path;
use std::process::Command;

/// This much of the end of each stream is shown.
const TAIL_BYTES: usize = 4000;

/// `logs` has the script's `out` and `err`, and lies in the fixture's folder.
pub fn print(script: &str, logs: &Path) {
    eprintln!("--- the script\n{script}");
    for stream in ["out", "err"] {
        let bytes = fs::read(logs.join(stream)).unwrap_or_default();
        let tail = &bytes[bytes.len().saturating_sub(TAIL_BYTES)..];
        eprintln!("--- its std{stream}\n{}", String::from_utf8_lossy(tail));
    }
    let processes = logs.parent().map(processes_in).unwrap_or_default();
    eprintln!("--- the processes in its folder\n{processes}");
}

/// As `ps` lists them. They are found by their working folder, since a daemon leaves the session.
fn processes_in(folder: &Path) -> String {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids: Vec<_> = entries
        .filter(|entry| {
            let cwd = entry.path().join("cwd").read_link();
            cwd.is_ok_and(|cwd| cwd.starts_with(folder))
        })
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    Command::new("ps")
        .args(["-ww", "-o", "pid,ppid,stat,etime,wchan,args", "-p"])
        .arg(pids.join(","))
        .output()
        .map(|listed| String::from_utf8_lossy(&listed.stdout).into())
        .unwrap_or_default()
}
