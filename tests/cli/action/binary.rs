//! Finding smartdelay, or building it.

use std::os::unix::fs::symlink;

use super::*;

impl Job {
    /// Its PATH has no smartdelay, and no cargo until a test puts one in `tools`.
    fn without_smartdelay() -> Self {
        let job = Self::with_setup("PATH=$PWD/tools");
        let link = "mkdir tools && ln -s $(type -P bash cat cp ln mkdir rm) tools";
        job.fixture.sh(link).success();
        job
    }

    fn with_cargo(script: &str) -> Self {
        let job = Self::without_smartdelay();
        job.add_tool("cargo", script);
        job
    }

    fn add_tool(&self, name: &str, script: &str) {
        let program = format!("tool-{name}");
        self.fixture.program(&program, script);
        symlink(
            format!("../../bin/{program}"),
            self.fixture.path("tools").join(name),
        )
        .unwrap();
    }
}

/// A stand-in for the build, which takes minutes.
fn instant_build() -> String {
    format!(
        r#"cat Cargo.toml src/main.rs build.rs .cargo/config.toml >/dev/null && cat Cargo.toml >>"$HOME/built"
        while [ "$1" != --root ]; do shift; done
        mkdir -p "$2/bin" && ln -s {} "$2/bin/smartdelay""#,
        quoted(&binary())
    )
}

/// Answers as a smartdelay from before `--github-action` does.
const OLDER: &str = r#"[ "$1" = --version ] && echo smartdelay 0.1.0 && exit
    echo "smartdelay: unexpected argument '$1'" >&2; exit 125"#;

#[test]
fn the_binary_may_be_named() {
    let job = Job::without_smartdelay();
    symlink(binary(), job.fixture.path("my sd")).unwrap();
    job.step(&[("run", "true"), ("binary", "./my sd")])
        .success();
    assert_eq!(job.rows(), ["true, 1, 0, 0"]);
}

#[test]
fn a_named_binary_that_is_missing_is_not_replaced_by_another() {
    assert_step_refused(
        &[("run", "ran"), ("binary", "./absent")],
        "no executable file",
    );
}

#[test]
fn with_no_binary_one_is_built_from_the_actions_checkout_and_put_on_the_path() {
    let job = Job::with_cargo(&instant_build());
    job.step(&[("run", "smartdelay --version")]).success();
    assert_eq!(
        job.fixture.read("built"),
        include_str!("../../../Cargo.toml")
    );
    job.fixture
        .sh(r#""$(cat path)/smartdelay" --version"#)
        .success();
}

#[test]
fn a_failed_build_fails_the_step() {
    let ended = Job::with_cargo("exit 101").step(&[("run", "true")]);
    ended
        .code(125)
        .stdout(contains("cargo could not build smartdelay"));
}

#[test]
fn with_neither_a_binary_nor_cargo_the_error_says_what_to_do() {
    let ended = Job::without_smartdelay().step(&[("run", "true")]);
    ended
        .code(125)
        .stdout(contains("neither smartdelay nor cargo"));
}

#[test]
fn an_older_smartdelay_on_the_path_gives_way_to_one_build_for_the_whole_job() {
    let job = Job::with_cargo(&instant_build());
    job.add_tool("smartdelay", OLDER);
    job.step(&[("run", "true")]).success().stdout(contains(
        "::warning title=smartdelay::the smartdelay on the PATH is older",
    ));
    job.step(&[("run", "true")]).success().stdout("");
}

#[test]
fn a_named_binary_that_is_older_gives_way_with_a_warning() {
    let job = Job::new();
    job.fixture.program("older", OLDER);
    job.step(&[("run", "true"), ("binary", "older")])
        .success()
        .stdout(contains("'binary' names is older"));
    assert_eq!(job.outputs(), "outcome=success attempts=1 exit-code=0");
}

#[test]
fn an_older_smartdelay_with_no_cargo_is_an_error_that_says_what_to_do() {
    let job = Job::without_smartdelay();
    job.add_tool("smartdelay", OLDER);
    job.step(&[("run", "true")])
        .code(125)
        .stdout(contains("no cargo to build a newer"));
}

#[test]
fn a_named_binary_that_is_another_program_is_no_success() {
    assert_step_refused(&[("run", "ran"), ("binary", "true")], "is no smartdelay");
}

#[test]
fn if_the_jobs_own_rust_cannot_build_it_rustups_stable_one_does() {
    let job = Job::with_cargo(&format!(
        "[ \"$RUSTUP_TOOLCHAIN\" = stable ] || exit 101\n{}",
        instant_build()
    ));
    job.add_tool("rustup", "");
    job.step(&[("run", "test -z \"$RUSTUP_TOOLCHAIN\""), ("attempts", "1")])
        .success();
}

#[test]
fn the_entry_point_is_in_no_help() {
    sh("sd --help && sd --man && sd --completions bash")
        .success()
        .stdout(contains("--github-action").not());
}

/// Asserts that the real cargo builds the action as the submodule of a project that has this file.
/// To be quick, the submodule's crate is a stand-in that runs the binary under test.
fn assert_builds_below(file: &str, text: &str) {
    let mut job = Job::without_smartdelay();
    let action = "project/tools/smartdelay";
    job.fixture
        .sh(&format!(
            "ln -s $(type -P cargo rustc cc ld) tools
            mkdir -p project/.cargo {action}/{{src,packaging}} && cp -R {}/packaging/action {action}/packaging",
            quoted(CHECKOUT)
        ))
        .success();
    job.fixture.write(&format!("project/{file}"), text);
    let package = "name = 'smartdelay'\nversion = '0.1.0'";
    let main = format!(
        "use std::os::unix::process::CommandExt;
        fn main() {{ let _ = std::process::Command::new({:?}).args(std::env::args().skip(1)).exec(); }}",
        binary()
    );
    for (file, text) in [
        (
            "Cargo.toml",
            format!("[package]\n{package}\nedition = '2024'"),
        ),
        ("Cargo.lock", format!("version = 4\n[[package]]\n{package}")),
        ("src/main.rs", main),
    ] {
        job.fixture.write(&format!("{action}/{file}"), text);
    }
    job.setup += &format!("\nGITHUB_ACTION_PATH=$PWD/{action}");
    // The fixture has a home of its own, where rustup would find no toolchain.
    if let Some(home) = option_env!("RUSTUP_HOME") {
        job.setup += &format!("\nexport RUSTUP_HOME={}", quoted(home));
    }
    job.step(&[("run", "true")]).success();
    assert_eq!(job.outputs(), "outcome=success attempts=1 exit-code=0");
}

#[test]
fn it_is_built_below_a_project_that_pins_its_toolchain() {
    // A path, since rustup would download a release that was named.
    assert_builds_below(
        "rust-toolchain.toml",
        "[toolchain]\npath = '/absent/rust-1.70'",
    );
}

#[test]
fn it_is_built_below_a_workspace() {
    assert_builds_below("Cargo.toml", "[workspace]\nmembers = []");
}

#[test]
fn it_is_built_below_a_project_with_cargo_settings() {
    assert_builds_below(
        ".cargo/config.toml",
        "[build]\nrustflags = ['-Clink-arg=-Tfirmware.x']",
    );
}
