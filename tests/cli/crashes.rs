//! A service that is gone, or is not ours: `--on-crash`, and the hints after a wait in vain.

use crate::fixture::*;
use crate::server::Port;

/// A fixture with `serve PORT`, which answers until the file `quit` is there, and then exits 0.
fn with_server() -> Option<Fixture> {
    let fixture = Fixture::new();
    fixture.program(
        "serve",
        r#"exec python3 -c 'import os, socket, sys, time
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while not os.path.exists("quit"): time.sleep(0.01)' "$@""#,
    );
    available("python3", "python3 -c 1").then_some(fixture)
}

#[test]
fn the_last_lines_keep_their_indentation() {
    let service = r#"await go; printf "x = y\n  \n    ^\n"; exit 4"#;
    sh(&format!(
        "sd -q --on-crash fail --start '{service}' -f . -- sh -c 'touch go; exec sleep 999'"
    ))
    .code(1)
    .stderr(contains("  | x = y\nsmartdelay:   |     ^\n"));
}

#[test]
fn a_crash_just_before_the_commands_end_counts() {
    let kill =
        "kill -KILL $(cat pid); while grep -qs ^State:.[^Z] /proc/$(cat pid)/status; do :; done";
    sh(&format!(
        "sd --on-crash fail --start 'echo $$ >pid; echo ready; exec sleep 999' --says ready -- sh -c '{kill}'"
    ))
    .code(1);
}

/// Runs a service that ends with `status` during the command, while another program answers for it.
fn end_beside_another_server(status: u8) -> Assert {
    let (fixture, port) = (Fixture::new(), Port::closed());
    let gone = "touch go; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done";
    let mut run = fixture.start(&format!(
        "sd -q --start 'echo $$ >new; mv new pid; await go; exit {status}' --tcp {} -- sh -c '{gone}'",
        port.number
    ));
    fixture.await_file("pid");
    let _other = port.open();
    run.finish()
}

#[test]
fn a_launcher_whose_server_is_out_of_our_sight_has_not_crashed() {
    end_beside_another_server(0).stderr("");
}

#[test]
fn a_service_that_fails_while_its_server_still_answers_was_not_the_one_tested() {
    end_beside_another_server(1).code(1).stderr(contains(
        "still answers, so another program has passed its checks",
    ));
}

#[test]
fn a_failed_script_whose_own_server_lives_on_is_only_a_warning() {
    let (Some(fixture), port) = (with_server(), Port::reserved()) else {
        return;
    };
    let port = port.number;
    let command = "sh -c 'touch go; until grep -q warning log; do sleep 0.01; done'";
    fixture.sh(&format!(
        "sd --start 'serve {port} & await go; exit 1' --tcp {port} -- {command} 2>log"
    ));
}

const HAS_ENDED: &str = "! pgrep -P $keeper";
const HAS_TWO_SLEEPS: &str = "[ $(pgrep -c -s $keeper -x sleep) = 2 ]";

/// The wait for `service` fails once that has made the file `settled`, and `condition` holds of its processes.
fn wait_in_vain(service: &str, condition: &str) -> Assert {
    let find_keeper = "keeper=$(pgrep -P $PPID -f ^smartdelay:.keeper)";
    // The last pause is for the keeper to tell of what it has reaped.
    let give_up = format!(
        "await settled; {find_keeper}; until {condition}; do sleep 0.01; done; sleep 0.3; exit 9"
    );
    sh(&format!(
        "sd --start '{service}' -c '{give_up}' --stop-on 9 -- true"
    ))
    .code(9)
}

#[test]
fn the_reason_says_that_a_service_has_ended_and_the_hint_that_it_has_no_stdin() {
    wait_in_vain("cat; touch settled", HAS_ENDED).stderr(
        contains("service 1 (cat ...) has ended with exit 0")
            .and(contains("a service has no stdin")),
    );
}

#[test]
fn the_reason_says_how_the_server_of_a_launcher_has_failed() {
    for (end, cause) in [("exit 3", "exit 3"), ("kill -KILL $$", "killed by KILL")] {
        let server = format!("touch settled; {end}").replace('$', "\\$");
        wait_in_vain(&format!("setsid --fork sh -c \"{server}\""), HAS_ENDED).stderr(
            contains(format!("what it left running has failed: {cause}"))
                .and(contains("start the server itself"))
                .and(contains("no stdin").not()),
        );
    }
}

#[test]
fn the_stdin_that_the_hint_advises_keeps_a_server_up_and_hides_no_crash() {
    let server = "mkfifo in; sh -c \"echo ready; read word; exit 3\" <>in";
    sh(&format!(
        "sd --on-crash fail --start '{server}' --says ready -- sh -c 'echo quit >in; sleep 999'"
    ))
    .code(1)
    .stderr(contains("crashed: exit 3"));
}

#[test]
fn a_pipeline_that_has_ended_gets_a_hint_about_its_status() {
    wait_in_vain("sleep --bogus | tee settled", HAS_ENDED).stderr(
        contains("has ended with exit 0")
            .and(contains("a pipeline has the status of its last command")),
    );
}

#[test]
fn a_background_job_that_has_ended_is_named() {
    wait_in_vain(
        "false & sleep 998 & touch settled; sleep 999",
        HAS_TWO_SLEEPS,
    )
    .stderr(
        contains("seems to have lost its background job false")
            .and(contains("a --start of its own")),
    );
}

#[test]
fn a_service_that_is_whole_gets_no_such_hint() {
    wait_in_vain("sleep 998 & touch settled; sleep 999", HAS_TWO_SLEEPS)
        .stderr(contains("hint").not());
}

/// Waits for a line that never comes, until `service` has made the file `settled`.
fn hear_nothing(service: &str) -> Assert {
    wait_for_no_line(service, "--says ready")
}

fn wait_for_no_line(service: &str, check: &str) -> Assert {
    let fixture = Fixture::new();
    fixture.write(
        "app.py",
        "import sys, time\nprint('notice', file=sys.stderr)\nprint('ready')\nopen('settled', 'w')\ntime.sleep(999)",
    );
    let mut run = fixture.start(&format!("exec sd -t 0 --start '{service}' {check} -- true"));
    fixture.await_file("settled");
    run.await_stderr("waiting");
    run.signal(nix::sys::signal::Signal::SIGTERM);
    run.finish_by(nix::sys::signal::Signal::SIGTERM)
}

#[test]
fn python_gets_its_hint_though_it_has_printed_something() {
    if available("python3", "python3 -c 1") {
        hear_nothing("python3 app.py").stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_its_hint_though_its_stderr_is_redirected() {
    if available("python3", "python3 -c 1") {
        hear_nothing("python3 app.py 2>>log").stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_its_hint_though_an_earlier_command_is_redirected() {
    if available("python3", "python3 -c 1") {
        hear_nothing("echo $$ >pid; python3 app.py -u bob").stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_its_hint_when_it_holds_a_line_back_from_a_log() {
    if available("python3", "python3 -c 1") {
        wait_for_no_line("python3 app.py >log", "--log log ready")
            .stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_its_hint_about_any_of_the_logs_by_any_path() {
    if available("python3", "python3 -c 1") {
        wait_for_no_line("python3 app.py >out", "--log other up --log ./out ready")
            .stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_its_hint_though_its_program_has_an_option_u() {
    if available("python3", "python3 -c 1") {
        hear_nothing("mv app.py app; python3 ./app -u bob").stderr(contains("PYTHONUNBUFFERED=1"));
    }
}

#[test]
fn python_gets_no_hint_about_a_log_that_is_not_awaited_or_not_its_output() {
    if available("python3", "python3 -c 1") {
        for check in ["-f never --fail-if --log out ready", "--log other ready"] {
            wait_for_no_line("python3 app.py >out", check).stderr(contains("PYTHON").not());
        }
    }
}

#[test]
fn output_that_is_redirected_gets_a_hint_that_is_not_about_python() {
    hear_nothing("exec >log; echo ready; touch settled; sleep 999")
        .stderr(contains("sends its output elsewhere").and(contains("PYTHON").not()));
}
