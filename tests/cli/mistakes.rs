//! Command lines as people get them wrong. Each ends in a message with the cause and the way out.

use nix::sys::signal::Signal;

use crate::fixture::*;

#[test]
fn a_report_to_a_descriptor_is_added_to_what_is_there() {
    let fixture = Fixture::new();
    fixture
        .sh("echo old >all; sd --report /dev/fd/3 true 3>>all")
        .success();
    assert!(fixture.read("all").starts_with("old\n{"));
    fixture
        .sh("exec 3>all; sd --report /dev/fd/3 true && sd --report /dev/fd/3 true")
        .success();
    assert_eq!(fixture.lines("all"), 2);
}

#[test]
fn a_report_is_whole_or_absent_however_early_term_comes() {
    let fixture = Fixture::new();
    for step in 0..150 {
        if step % 2 == 0 {
            fixture.write("r", "{}");
        }
        let mut command = fixture.command(&binary());
        let mut child = command
            .args(["-q", "--report", "r", "-f", "never"])
            .spawn()
            .unwrap();
        // Any moment must do, so this only spreads the signals over the start.
        std::thread::sleep(std::time::Duration::from_micros(step * 40));
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(child.id() as i32),
            Signal::SIGTERM,
        )
        .unwrap();
        let died_of = std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap());
        assert_eq!(died_of, Some(Signal::SIGTERM as i32));
        if fixture.exists("r") {
            assert!(fixture.json("r").is_object());
            std::fs::remove_file(fixture.path("r")).unwrap();
        }
    }
}

#[test]
fn no_message_shows_a_password_wherever_the_url_is_put() {
    let places = [
        "",
        "-f",
        "--glob",
        "--gone",
        "--unix",
        "--tcp",
        "--wake-on",
        "--report",
        "--journal",
        "--learn",
        "--summarize",
        "-t",
        "-s",
        "--retry-on",
        "--while-pid",
        "-f x",
        "--for 1",
        "--http 1 --ca-cert",
    ];
    let urls = [
        "http://u:SECRET@h/",
        "http://u:20/SECRET@h/",
        "u:SECRET@h:1",
        "x://h/?key=SECRET",
        "jdbc:mysql://localhost:1/app;user=app;password=SECRET",
        "http://localhost:1/app;password=SECRET",
        "unix:///absent.sock?password=SECRET",
        "Host=h;Password=SECRET",
    ];
    let fixture = Fixture::new();
    for url in urls {
        let scripts = places
            .map(|place| format!("sd -v -n 1 {place} '{url}'"))
            .join("; ");
        let others = format!(
            "sd -n 1 --log '{url}' x; SMARTDELAY_DELAY='{url}' sd true; sd --plan --http '{url}'"
        );
        fixture
            .sh(&format!("{scripts}; {others}"))
            .code(predicate::in_iter([0, 125]))
            .stdout(contains("SECRET").not())
            .stderr(contains("smartdelay: ").and(contains("SECRET").not()));
    }
}

#[test]
fn verbose_names_each_signal_that_stops_a_command() {
    let fixture = Fixture::new();
    let mut run =
        fixture.start("exec sd -v -k 50ms -c 'trap \"\" TERM; touch up; exec sleep 1000'");
    fixture.await_file("up");
    run.signal(Signal::SIGTERM);
    run.finish_by(Signal::SIGTERM).stderr(
        contains("sent TERM to process")
            .count(1)
            .and(contains("sent KILL to process").count(1)),
    );
    sh("sd -n 1 -T 10ms sleep 1000")
        .code(124)
        .stderr(contains("sent").not());
}

#[test]
fn verbose_names_the_signal_that_stops_a_service() {
    let service = crate::services::SERVER;
    sh(&format!(
        "sd -v --name n --start {service} --signal HUP --says ready -- true"
    ))
    .success()
    .stderr(contains("smartdelay[n]: sent HUP to process"));
}
