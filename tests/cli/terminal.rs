//! Under an interactive shell on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::fcntl::OFlag;
use nix::libc;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::fixture::*;

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been expected.
    seen: usize,
    shell: Child,
}

impl Terminal {
    pub fn run(fixture: &Fixture, shell: &str, arguments: &[&str]) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = std::ffi::CString::new(ptsname_r(&master).unwrap()).unwrap();
        // The first terminal that the leader of a session opens becomes its controlling one.
        let attach = move || unsafe {
            let slave = libc::open(name.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
            (0..3)
                .try_for_each(|fd| nix::Error::result(libc::dup2(slave, fd)).map(drop))
                .map_err(Into::into)
        };
        let mut command = fixture.command(shell);
        let shell = unsafe { command.pre_exec(attach) }
            .args(arguments)
            .env("TERM", "xterm")
            .env("PS1", "> ")
            .spawn()
            .unwrap();
        let (keyboard, screen) = (
            File::from(std::os::fd::OwnedFd::from(master)),
            Arc::new(Mutex::new(Vec::new())),
        );
        let (mut reader, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            keyboard,
            screen,
            seen: 0,
            shell,
        }
    }

    fn bash(fixture: &Fixture) -> Self {
        Self::run(fixture, "bash", &["--norc", "--noediting", "-i"])
    }

    pub fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and returns all that has been shown since the last call, up to its end.
    pub fn expect(&mut self, text: &str) -> String {
        let unseen =
            || String::from_utf8_lossy(&self.screen.lock().unwrap()[self.seen..]).into_owned();
        until(&format!("'{text}' on the terminal"), || {
            unseen().contains(text)
        });
        let shown = unseen().split_inclusive(text).next().unwrap().to_owned();
        self.seen += shown.len();
        shown
    }

    /// Waits for the shell to take commands again, and gives the last status.
    fn status(&mut self) -> String {
        self.send("echo \"status\"=$?.\n");
        self.expect("status=");
        self.expect(".").trim_end_matches('.').into()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // bash can miss a HUP that comes as it returns to its prompt. Once it is gone, the system hangs up on its job.
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn ctrl_c_ends_the_loop_around_us() {
    for (command, marker) in [
        ("-c 'echo busy; exec sleep 1000'", "busy"),
        ("-d 1h false", "next in"),
        (
            "-c 'trap \"exit 1\" INT; echo busy; while :; do sleep 0.1; done'",
            "busy",
        ),
    ] {
        let fixture = Fixture::new();
        fixture.write(
            "script",
            format!("for i in 1 2; do echo >>rounds; sd {command}; done"),
        );
        let mut terminal = Terminal::bash(&fixture);
        terminal.send("bash script\n");
        terminal.expect(marker);
        terminal.send("\x03");
        terminal.expect("interrupted by INT after 1 attempt");
        assert_eq!(
            (&*terminal.status(), fixture.lines("rounds")),
            ("130", 1),
            "{command}"
        );
    }
}

#[test]
fn ctrl_c_reaches_the_command_once_and_never_becomes_a_kill() {
    let fixture = Fixture::new();
    fixture.program(
        "patient",
        "trap 'echo >>heard' INT; echo busy; until [ -e go ]; do sleep 0.01; done; touch finished",
    );
    let mut terminal = Terminal::bash(&fixture);
    // The pause is for smartdelay to be past its spawn, when it cannot know who has heard.
    terminal.send("sd -k 0 -c 'sleep 0.5; exec patient'\n");
    terminal.expect("busy");
    terminal.send("\x03");
    fixture.await_file("heard");
    fixture.write("go", "");
    terminal.expect("interrupted by INT");
    assert!(fixture.exists("finished") && fixture.lines("heard") == 1);
}

#[test]
fn a_command_can_prompt_and_be_suspended() {
    let fixture = Fixture::new();
    fixture.program(
        "ask",
        "echo $$ >pid; echo name? >/dev/tty; read name </dev/tty; read more; echo \"hello $name $more\"",
    );
    let mut terminal = Terminal::bash(&fixture);
    terminal.send("sd ask\n");
    terminal.expect("name?");
    terminal.send("\x1a");
    terminal.expect("Stopped");
    // Until it has stopped too, it would take the keys that are meant for the shell.
    fixture
        .sh("until grep -q '^State:.T' /proc/$(cat pid)/status; do sleep 0.01; done")
        .success();
    terminal.send("fg\nAda\nLovelace\n");
    terminal.expect("hello Ada Lovelace");
    assert_eq!(terminal.status(), "0");
}

#[test]
fn a_reader_down_the_pipeline_keeps_the_terminal() {
    let fixture = Fixture::new();
    fixture.program(
        "pager",
        "read line; echo \"$line?\"; read key </dev/tty; touch $key",
    );
    let mut terminal = Terminal::bash(&fixture);
    terminal.send("sd -c 'echo more; await q' | pager\n");
    terminal.expect("more?");
    terminal.send("q\n");
    terminal.expect("succeeded");
}

#[test]
fn echo_is_back_after_a_password_prompt_has_timed_out() {
    let fixture = Fixture::new();
    // A shell without job control, which would not mend the modes itself.
    let script = "until [ -e asked ]; do sd -t 1s -c 'stty -echo; touch asked; read password'; done; echo over; read end";
    let mut terminal = Terminal::run(&fixture, "sh", &["-c", script]);
    terminal.expect("over");
    assert!(
        tcgetattr(&terminal.keyboard)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ECHO)
    );
}

#[test]
fn a_wait_has_one_live_line_that_the_report_replaces() {
    for (colour, closing) in [
        ("", "\x1b[32msmartdelay:\x1b[0m succeeded"),
        ("1", "smartdelay: succeeded"),
    ] {
        let fixture = Fixture::new();
        let mut terminal = Terminal::bash(&fixture);
        terminal.send(&format!(
            "stty cols 60; NO_COLOR={colour} sd -t 90 -f x -f {}\n",
            "y".repeat(80)
        ));
        terminal.expect("s of 90s): file x: not found; ");
        let rest_of_line = terminal.expect("\r\x1b[Ksmartdelay: waiting (");
        assert!(
            !rest_of_line.contains('\n') && rest_of_line.matches('y').count() < 20,
            "{rest_of_line:?}"
        );
        fixture.sh(&format!("touch x {}", "y".repeat(80))).success();
        terminal.expect(&format!("\r\x1b[K{closing}"));
    }
}

#[test]
fn the_live_line_spares_output_that_has_no_line_end() {
    let fixture = Fixture::new();
    let mut terminal = Terminal::bash(&fixture);
    terminal.send("stty cols 60; sd -c 'printf %s%s half way; false' -- true\n");
    terminal.expect(&format!("halfway{:60}\r", ""));
}

#[test]
fn the_live_line_accounts_for_every_pending_check_at_80_columns() {
    let fixture = Fixture::new();
    let mut terminal = Terminal::bash(&fixture);
    terminal.send(
        "stty cols 80; sd -f build/one -f build/two -f build/three -f build/four -f build/five\n",
    );
    terminal.expect("): file build/one: not found; +4");
}

#[test]
fn the_live_line_counts_a_long_delay_down() {
    for arguments in ["-f never", "false"] {
        let fixture = Fixture::new();
        let mut terminal = Terminal::bash(&fixture);
        terminal.send(&format!("sd -n 2 -s fixed -d 90s {arguments}\n"));
        terminal.expect("s, next in 8");
    }
}
