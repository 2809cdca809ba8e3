//! What the portable tests run in place of a shell and its tools: `helper STEP + STEP + ...`.
//!
//! The steps are done in turn, and are listed in `step`. A word `@NAME` stands for that variable's value. Neither
//! sh nor cmd.exe gives `+` or `@` a meaning, so a script of this form is the same to both.
//!
//! Under the name of a step, as `touch` or `false`, the program begins with that step.

#[cfg(windows)]
mod console;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, exit};
use std::time::{Duration, SystemTime};
use std::{env, mem, thread};

/// The status for a step that could not be done. No test expects it.
const BROKEN: i32 = 99;

fn main() {
    let mut words: Vec<String> = env::args().map(expand).collect();
    words[0] = Path::new(&words[0])
        .file_stem()
        .unwrap()
        .to_string_lossy()
        .into();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let steps = words.strip_prefix(&["helper"]).unwrap_or(&words);
    for words in steps.split(|&word| word == "+") {
        if let Err(error) = step(words).and_then(|()| io::stdout().flush()) {
            eprintln!("helper: {}: {error}", words.join(" "));
            exit(BROKEN);
        }
    }
}

fn expand(word: String) -> String {
    match word.strip_prefix('@') {
        Some(name) => env::var(name).unwrap_or_default(),
        None => word,
    }
}

fn step(words: &[&str]) -> io::Result<()> {
    match words {
        // Statuses. `exit` has one for each attempt, and then repeats its last.
        ["true", ..] => {}
        ["false", ..] => exit(1),
        ["exit", statuses @ ..] => {
            let status: u32 = number(statuses[attempt().min(statuses.len()) - 1]);
            exit(status.cast_signed())
        }
        ["pass-on", when] => exit((attempt() != number(when)).into()),
        ["on", when, rest @ ..] if attempt() == number(when) => step(rest)?,
        ["before", when, rest @ ..] if attempt() < number(when) => step(rest)?,
        ["on" | "before", ..] => {}

        // Output and input.
        ["echo", text @ ..] => io::stdout().write_all(&line(text))?,
        ["warn", text @ ..] => io::stderr().write_all(&line(text))?,
        ["print", text @ ..] => write!(io::stdout(), "{}", text.join(" "))?,
        ["arguments", all @ ..] => all
            .iter()
            .try_for_each(|one| write!(io::stdout(), "[{one}]"))?,
        ["printenv", name] => step(&["echo", &env::var(name).map_err(io::Error::other)?])?,
        ["seq", last] => {
            (1..=number(last)).try_for_each(|count: u32| writeln!(io::stdout(), "{count}"))?
        }
        ["cat"] => _ = io::copy(&mut io::stdin(), &mut io::stdout())?,
        ["cat", file] => io::stdout().write_all(&fs::read(file)?)?,
        ["skip", bytes] => _ = io::copy(&mut io::stdin().take(number(bytes)), &mut io::sink())?,

        // Files. `date` sets the time of modification, in seconds since 1970.
        ["touch", files @ ..] => files
            .iter()
            .try_for_each(|file| date(file, SystemTime::now()))?,
        ["date", file, seconds] => date(file, SystemTime::UNIX_EPOCH + duration(seconds))?,
        ["write", file, text @ ..] => fs::write(file, line(text))?,
        ["append", file, text @ ..] => append_to(file)?.write_all(&line(text))?,
        ["mkdir", folders @ ..] => folders.iter().try_for_each(fs::create_dir_all)?,
        ["mv", from, to] => rename(from, to)?,
        ["rm", folder] if Path::new(folder).is_dir() => fs::remove_dir_all(folder)?,
        ["rm", file] => fs::remove_file(file)?,
        ["ran", ..] => step(&["touch", "ran"])?,

        // Waiting.
        ["sleep", seconds] => thread::sleep(duration(seconds)),
        ["await", file] => wait_until(|| Path::new(file).exists()),
        ["await", file, text] => {
            wait_until(|| fs::read_to_string(file).is_ok_and(|all| all.contains(text)))
        }

        // What is kept until the program ends.
        ["hold", file] => mem::forget(append_to(file)?),

        ["listen", port] => mem::forget(TcpListener::bind(("127.0.0.1", number(port)))?),
        ["note-pid", file] => {
            step(&["hold", file])?;
            step(&["append", file, &std::process::id().to_string()])?;
        }

        // Other processes, in whose words `++` stands for `+`. `spawn` leaves its process running.
        ["spawn", steps @ ..] => drop(Command::new("helper").args(nested(steps)).spawn()?),
        // As bash with `-c`, it says which of several it is.
        ["bash", .., "-c", _] => step(&["echo", &env::current_exe()?.to_string_lossy()])?,
        // As a shell with a script file, which may hold one plain command.
        ["bash" | "sh", .., file] => {
            let script = fs::read_to_string(file)?;
            let words: Vec<&str> = script.split_whitespace().collect();
            let status = Command::new(words[0]).args(&words[1..]).status()?;
            exit(status.code().unwrap_or(BROKEN));
        }
        ["sd", arguments @ ..] => smartdelay(&nested(arguments))?,
        ["up", name, options @ ..] => {
            let service = format!("helper service {name}");
            let detach = [
                "-q", "--name", name, "--start", &service, "--says", "ready", "--detach",
            ];
            smartdelay(&[&detach, options].concat())?;
        }
        ["service", name] => {
            step(&["note-pid", "pids"])?;
            step(&["note-pid", &format!("{name}.pid")])?;
            step(&["echo", name, "ready"])?;
            step(&["await", &format!("{name}.crash")])?;
            step(&["warn", name, "is in trouble"])?;
            exit(3);
        }

        #[cfg(windows)]
        ["catch-ctrl-c"] => console::catch_ctrl_c()?,
        #[cfg(windows)]
        ["ctrl-c-after", file] => {
            let file = Path::new(file).to_owned();
            console::press_ctrl_c(move || file.exists())?;
        }

        _ => return Err(io::Error::other("no such step")),
    }
    Ok(())
}

fn nested<'a>(words: &[&'a str]) -> Vec<&'a str> {
    Vec::from_iter(
        words
            .iter()
            .map(|&word| if word == "++" { "+" } else { word }),
    )
}

fn attempt() -> usize {
    env::var("SMARTDELAY_ATTEMPT").map_or(1, |attempt| number(&attempt))
}

fn number<T: std::str::FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| {
        eprintln!("helper: '{word}' is not a number");
        exit(BROKEN)
    })
}

fn duration(seconds: &str) -> Duration {
    Duration::from_secs_f64(number(seconds))
}

fn line(words: &[&str]) -> Vec<u8> {
    (words.join(" ") + "\n").into()
}

fn append_to(file: &str) -> io::Result<File> {
    File::options().append(true).create(true).open(file)
}

fn date(file: &str, time: SystemTime) -> io::Result<()> {
    append_to(file)?.set_modified(time)
}

/// On Windows it fails while anyone is looking at `to`, so programs there try again for a moment.
fn rename(from: &str, to: &str) -> io::Result<()> {
    for _ in 0..100 {
        match fs::rename(from, to) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                thread::sleep(Duration::from_millis(20))
            }
            result => return result,
        }
    }
    fs::rename(from, to)
}

fn wait_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Runs the binary under test, and ends with its status unless that is 0.
fn smartdelay(arguments: &[&str]) -> io::Result<()> {
    let binary = env::var("BINARY_UNDER_TEST").map_err(io::Error::other)?;
    match Command::new(binary).args(arguments).status()?.code() {
        Some(0) => Ok(()),
        status => exit(status.unwrap_or(BROKEN)),
    }
}
