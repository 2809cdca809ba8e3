#!/usr/bin/env bash
# The step of action.yml: finds or builds smartdelay, which reads the inputs and does the rest (src/action/).
# This has to run in the bash 3.2 of macOS, and in Git's bash on Windows.
set -e

# The message must hold no input, in which the runner would obey a line such as "::add-mask::".
fail() {
    echo "::error title=smartdelay::$1"
    printf '%s\n' outcome=error attempts= exit-code=125 >>"$GITHUB_OUTPUT"
    exit 125
}

# Becomes the smartdelay at $1, or returns if that is older than this action.
run_step_with() {
    if [ "$("$1" --github-action-version 2>/dev/null)" -ge 1 ] 2>/dev/null; then
        exec "$1" --github-action
    fi
    [[ $("$1" --version) == "smartdelay "* ]] || fail "$2 is no smartdelay that runs here"
    echo "::warning title=smartdelay::$2 is older than this action, and is not used: update it to save a build"
}

# From a copy: cargo and rustup obey the workspace, settings and toolchain file of any folder above the source.
build() (
    unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUSTFLAGS CARGO_BUILD_TARGET "${!SMARTDELAY_INPUT_@}"
    GLOBIGNORE=target:.git
    rm -rf "$1/source" && mkdir -p "$1/source" && cd "$GITHUB_ACTION_PATH" && cp -R -- * "$1/source" && cd "$1/source" || exit
    set -- cargo install --locked --force --path . --root "$1" --target-dir "$1/target"
    # The job may have made an old Rust the default, to test its own code with that.
    "$@" || { type -P rustup >/dev/null && RUSTUP_TOOLCHAIN=stable "$@"; }
)

# A variable with the name of one of the job's would change that for the script. Hence the prefix.
step_named=$SMARTDELAY_INPUT_BINARY
step_root=$RUNNER_TEMP/smartdelay
step_failed=
if [ "$RUNNER_OS" = Windows ]; then
    step_named=${step_named//\\//}
    # Git's bash would rewrite an input that looks like a Unix path.
    export MSYS2_ENV_CONV_EXCL=${MSYS2_ENV_CONV_EXCL:+$MSYS2_ENV_CONV_EXCL;}SMARTDELAY_INPUT_
fi

if [[ $step_named == *[![:space:]]* ]]; then
    step_found=$(type -P -- "$step_named") || fail "'binary' names no executable file"
    run_step_with "$step_found" "the program that 'binary' names"
fi
if step_found=$(type -P smartdelay); then
    run_step_with "$step_found" "the smartdelay on the PATH"
    type -P cargo >/dev/null || fail "found no cargo to build a newer smartdelay with: install either, or set 'binary'"
fi
type -P cargo >/dev/null || fail "found neither smartdelay nor cargo on the PATH: install one, or set 'binary'"

echo "::group::Build smartdelay"
build "$step_root" || step_failed=true
echo "::endgroup::"
[ -z "$step_failed" ] || fail "cargo could not build smartdelay: see the log above, or set 'binary'"
# On the PATH, it is built only once in a job. Bash's own PATH cannot take the colon of a drive.
echo "$step_root/bin" >>"$GITHUB_PATH"
PATH=$(cd "$step_root/bin" && pwd):$PATH
exec "$step_root/bin/smartdelay" --github-action
