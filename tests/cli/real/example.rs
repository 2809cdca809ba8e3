//! The stack in examples/stack, run as its README says.

use super::{INSTALLED, assert_nothing_runs_in, postgres, redis};
use crate::fixture::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/stack");
const SUPERVISED: &str = "smartdelay --supervise make -j test";
const SERVICES: [&str; 5] = ["db", "cache", "api", "worker", "web"];

/// A copy of the example. Its database goes in `tmp`, so all of its processes run inside the copy.
struct Shop(Fixture);

impl Shop {
    fn new() -> Option<Self> {
        let probe = "make --version && vite --version && python3 -c 'import psycopg, redis'";
        let is_installed = postgres::is_installed()
            && redis::is_installed()
            && available("the example's packages", &with_packages(probe));
        is_installed.then(|| {
            let fixture = Fixture::new();
            fixture.sh(&format!(
                "find '{EXAMPLE}' -maxdepth 1 -type f ! -name '*.port' -exec cp {{}} . ';' && mkdir tmp"
            ));
            Self(fixture)
        })
    }

    fn start(&self, script: &str) -> Running {
        let script = format!("export TMPDIR=$PWD/tmp; {script}");
        self.0.start(&with_packages(&script))
    }

    fn sh(&self, script: &str) -> Assert {
        self.start(script).finish()
    }

    fn assert_nothing_is_left(&self) {
        assert_nothing_runs_in(&self.0);
        self.sh("find tmp -name PG_VERSION").stdout("");
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.sh("smartdelay --stop").status();
    }
}

fn with_packages(script: &str) -> String {
    format!(
        "PATH={INSTALLED}/python/bin:{INSTALLED}/nodejs/bin:{INSTALLED}/node/node_modules/.bin:$PATH; {script}"
    )
}

fn tests_have_passed() -> impl Predicate<str> {
    contains("Ran 2 tests").and(contains("\nOK\n"))
}

fn closing_lines(ended: &Assert, count: usize) -> String {
    let stderr = String::from_utf8_lossy(&ended.get_output().stderr);
    let lines: Vec<_> = stderr.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

#[test]
fn it_passes_and_says_how_long_each_service_took() {
    let Some(shop) = Shop::new() else { return };
    let ended = shop.sh(SUPERVISED).success().stderr(tests_have_passed());
    for name in SERVICES {
        let closing = closing_lines(&ended, 2);
        assert!(closing.contains(&format!("{name} in ")), "{ended}");
    }
    shop.assert_nothing_is_left();
    shop.sh("ls .smartdelay").stdout("");
}

#[test]
fn a_failed_migration_starts_no_app_and_stops_the_rest() {
    let Some(shop) = Shop::new() else { return };
    shop.0.append("schema.sql", "drop table customers;\n");
    shop.sh(SUPERVISED)
        .code(2)
        .stderr(contains(r#"table "customers" does not exist"#));
    shop.assert_nothing_is_left();
    shop.sh("cd .smartdelay/run-* && ls *.log")
        .stdout("cache.log\ndb.log\nweb.log\n");
}

/// It takes the place of the example's tests, and would never end by itself.
const KILLS_THE_WORKER: &str = r#"
import os, signal, subprocess, time
row = subprocess.check_output(["smartdelay", "--status", "worker"], text=True).splitlines()[1]
script = row.split()[2]
# Some shells stay as the parent of a script's only command.
child = subprocess.run(["pgrep", "-P", script], capture_output=True).stdout
os.kill(int(child or script), signal.SIGKILL)
time.sleep(1000)
"#;

#[test]
fn a_killed_worker_ends_the_tests_and_is_named_on_the_last_screen() {
    let Some(shop) = Shop::new() else { return };
    shop.0.write("test_shop.py", KILLS_THE_WORKER);
    let ended = shop.sh(SUPERVISED).code(1);
    let screen = closing_lines(&ended, 10);
    assert!(screen.contains("| waiting for orders"), "{ended}");
    assert!(screen.contains("worker crashed: "), "{ended}");
    shop.assert_nothing_is_left();
}

/// In two copies, since Vite allows a project only one dev server.
#[test]
fn two_runs_are_up_at_once_and_both_pass() {
    let (Some(one), Some(two)) = (Shop::new(), Shop::new()) else {
        return;
    };
    let runs = [(&one, &two), (&two, &one)].map(|(this, other)| {
        let steps = format!(
            "make -j up; status=$?; touch tried; await {}; [ $status = 0 ] && make -j test",
            other.0.path("tried").display()
        );
        this.start(&format!("smartdelay --supervise sh -c '{steps}'"))
    });
    for mut run in runs {
        run.finish().success().stderr(tests_have_passed());
    }
    one.assert_nothing_is_left();
    two.assert_nothing_is_left();
}

#[test]
fn three_steps_start_it_once_test_it_and_stop_it() {
    let Some(shop) = Shop::new() else { return };
    // The fixture kills what is left of each step's process group, as a CI runner may.
    shop.sh("make -j up").success();
    let processes = "set -o pipefail; smartdelay --status | awk '{ print $1, $2, $3 }'";
    shop.sh(&format!("{processes} >before")).success();
    assert_eq!(shop.0.lines("before"), 1 + SERVICES.len());
    shop.sh("make test").success().stderr(tests_have_passed());
    shop.sh(processes).stdout(shop.0.read("before"));
    shop.sh("smartdelay --stop").success();
    shop.assert_nothing_is_left();
    let log = shop.0.read(".smartdelay/worker.log");
    assert!(log.contains("shipping order 1"), "{log}");
}

#[test]
fn the_manual_shows_the_rules_of_the_makefile() {
    let (_, rest) = include_str!("../../../docs/services.md")
        .split_once("```make\n")
        .unwrap();
    let (rules, _) = rest.split_once("```").unwrap();
    assert!(include_str!("../../../examples/stack/Makefile").ends_with(rules));
}
