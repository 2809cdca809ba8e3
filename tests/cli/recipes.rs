//! Runs the examples in the README and docs/recipes.md as they are written, against stand-ins.

use crate::fixture::*;
use crate::server::Port;
use crate::web::reply;

/// A folder with the programs that the recipes call. Each notes what it did in `calls`.
fn stage() -> Fixture {
    let fixture = Fixture::new();
    let flaky = "[ $SMARTDELAY_ATTEMPT != 1 ] ||";
    fixture.program(
        "curl",
        &format!(
            "{flaky} {{ head -c 9; echo '<html>'; exit 7; }}; echo curl $(wc -c) >>calls; echo 4.2"
        ),
    );
    fixture.program(
        "git",
        &format!("[ $1 = merge ] || {flaky} exit 1; echo git $1 >>calls"),
    );
    fixture.program("pg_isready", &format!("{flaky} exit 2; echo ready >>calls"));
    fixture.program(
        "server",
        "echo $$ >server.pid; echo listening on PORT >&2; exec sleep 1000",
    );
    fixture.program("export", "seq 3 >$1");
    for program in ["run-tests", "migrate", "cmd"] {
        fixture.program(program, &format!("echo {program} >>calls"));
    }
    fixture
        .sh("ln -s ../bin/{server,export,run-tests,migrate} .; mkdir site")
        .success();
    fixture
}

/// Points a recipe's addresses at a server of ours. If the recipe starts the server, it answers only then.
fn localise(recipe: &str, fixture: &Fixture) -> String {
    let port = Port::closed();
    let number = port.number.to_string();
    if recipe.contains("--start") {
        let started = fixture.path("server.pid");
        std::thread::spawn(move || {
            until("the server's start", || {
                started.exists() || !started.parent().unwrap().exists()
            });
            port.serve_http(&[reply("200", "")]);
        });
    } else {
        port.serve_http(&[reply("200", "")]);
    }
    recipe
        .replace("db:", "localhost:")
        .replace("5432", &number)
        .replace("8080", &number)
}

fn assert_no_server_is_left(fixture: &Fixture) {
    assert!(fixture.read("server.pid").is_empty() || !fixture.any_alive("server.pid"));
}

/// What each fenced recipe in `page` prints and calls.
fn run_all(page: &str) -> Vec<String> {
    let run = |block: &str| {
        let fixture = stage();
        let block = localise(block, &fixture);
        let script = match block.split_once('\n').unwrap() {
            ("sh", script) => script.into(),
            ("yaml", step) => step.strip_prefix("- run: |\n").unwrap().into(),
            ("make", rules) => {
                fixture.write("Makefile", rules);
                "make -sB".into()
            }
            ("dockerfile", line) => {
                serde_json::from_str::<Vec<String>>(line.strip_prefix("ENTRYPOINT").unwrap())
                    .unwrap()
                    .join(" ")
            }
            ("console", _) => return None,
            (language, _) => panic!("no way to run {language}"),
        };
        let output = fixture
            .sh(&format!("set -e\n{script}"))
            .success()
            .get_output()
            .stdout
            .clone();
        assert_no_server_is_left(&fixture);
        Some(
            (String::from_utf8(output).unwrap() + &fixture.read("calls"))
                .trim()
                .replace('\n', ", "),
        )
    };
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(run)
        .collect()
}

#[test]
fn the_examples_in_the_readme_work() {
    if available("make", "make --version") {
        let expected = ["installing 4.2, curl 0", "run-tests", "ready, migrate"];
        assert_eq!(run_all(include_str!("../../README.md")), expected);
    }
}

#[test]
fn the_recipes_work() {
    if available("make", "make --version") {
        let expected = [
            "<html>, 4.2, curl 0",
            "site/\0\0\0\0<html>, 4.2, curl 10240",
            "git fetch, git merge",
            "3 data.csv",
            "run-tests",
            "git fetch",
            "ready",
            "run-tests",
            "migrate",
        ];
        assert_eq!(run_all(include_str!("../../docs/recipes.md")), expected);
    }
}

#[test]
fn the_translations_from_other_tools_work() {
    let page = include_str!("../../docs/recipes.md");
    let commands: Vec<_> = page
        .split('`')
        .filter(|code| code.starts_with("smartdelay "))
        .collect();
    assert!(commands.len() > 10);
    for command in commands {
        let (fixture, setup) = (
            stage(),
            if command.contains("--invert") {
                ":"
            } else {
                "touch x"
            },
        );
        fixture
            .sh(&format!("{setup}; {}", localise(command, &fixture)))
            .success();
        assert_eq!(
            fixture.lines("calls"),
            usize::from(command.ends_with(" cmd")),
            "{command}"
        );
    }
}
