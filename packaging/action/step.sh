#!/usr/bin/env bash
# The step of action.yml, which passes each input as a variable. docs/github-action.md describes them.
#
# The wait and the script each get a smartdelay of their own, so that each has its own limits and its own row:
#
#     smartdelay --start … --for … --then smartdelay --max-attempts … -- bash script
#
# This has to run in the bash 3.2 of macOS, where `set -u` would refuse an empty array.
set -e -o pipefail

# A global with the name of one of the job's variables would change it for the script. Hence the prefix.
step_folder=
step_binary=
step_command=()
step_pid=
step_cancelled=
step_status=

# The message must hold no input, in which the runner would obey a line such as "::add-mask::".
fail() {
    echo "::error title=smartdelay::$1"
    exit 125
}

is_set() {
    [[ $1 == *[![:space:]]* ]]
}

has_script() {
    is_set "$SMARTDELAY_INPUT_RUN"
}

has_wait() {
    is_set "$SMARTDELAY_INPUT_FOR$SMARTDELAY_INPUT_START$SMARTDELAY_INPUT_WAIT_OPTIONS"
}

check_inputs() {
    if [ "$RUNNER_OS" = Windows ]; then
        fail "smartdelay does not run on Windows"
    fi
    if [[ $SMARTDELAY_INPUT_SUMMARY != true && $SMARTDELAY_INPUT_SUMMARY != false ]]; then
        fail "'summary' must be true or false"
    fi
    if ! has_wait && is_set "$SMARTDELAY_INPUT_WAIT_TIMEOUT"; then
        fail "'wait-timeout' needs something to wait for, and 'for' is empty"
    fi
    if has_script; then
        return
    fi
    if ! has_wait; then
        fail "there is nothing to do: give 'run', 'for' or both"
    fi
    if is_set "$SMARTDELAY_INPUT_START"; then
        fail "'start' needs 'run', since the server is stopped when this step ends"
    fi
    if is_set "$SMARTDELAY_INPUT_ATTEMPTS$SMARTDELAY_INPUT_TIMEOUT$SMARTDELAY_INPUT_ATTEMPT_TIMEOUT$SMARTDELAY_INPUT_OPTIONS"; then
        fail "'attempts', 'timeout', 'attempt-timeout' and 'options' need 'run'; a wait has 'wait-timeout' and 'wait-options'"
    fi
}

find_binary() {
    if is_set "$SMARTDELAY_INPUT_BINARY"; then
        step_binary=$(type -P -- "$SMARTDELAY_INPUT_BINARY") || fail "'binary' names no executable file"
    elif ! step_binary=$(type -P smartdelay); then
        build_binary
    fi
}

# Leaves it on the PATH, so that a job builds it only once.
build_binary() {
    local root=$RUNNER_TEMP/smartdelay is_built=true
    type -P cargo >/dev/null || fail "found neither smartdelay nor cargo on the PATH: install one, or set 'binary'"
    echo "::group::Build smartdelay"
    (
        # The toolchain file and the settings of the job's own Rust project are not meant for this build.
        cd "$GITHUB_ACTION_PATH" || exit
        unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET
        cargo install --locked --path . --root "$root" --target-dir "$root/target"
    ) || is_built=false
    echo "::endgroup::"
    [ $is_built = true ] || fail "cargo could not build smartdelay: see the log above, or set 'binary'"
    echo "$root/bin" >>"$GITHUB_PATH"
    PATH=$root/bin:$PATH
    step_binary=$root/bin/smartdelay
}

# add_option FLAG VALUE adds nothing if VALUE is blank.
add_option() {
    if is_set "$2"; then
        step_command+=("$1=$2")
    fi
}

# add_words INPUT TEXT splits TEXT at white space outside quotes. A backslash is plain text, as a regex needs.
add_words() {
    local rest=$2 word
    local spaces='^[[:space:]]*' piece="^('([^']*)'|\"([^\"]*)\"|([^[:space:]'\"]+))"
    while is_set "$rest"; do
        [[ $rest =~ $spaces ]]
        rest=${rest#"${BASH_REMATCH[0]}"}
        word=
        while [[ $rest =~ $piece ]]; do
            word+=${BASH_REMATCH[2]}${BASH_REMATCH[3]}${BASH_REMATCH[4]}
            rest=${rest#"${BASH_REMATCH[0]}"}
        done
        if [[ -n $rest && $rest != [[:space:]]* ]]; then
            fail "'$1' has a quote that is never closed"
        fi
        if [[ $word == -- || $word == --then ]]; then
            fail "'$1' takes no command: put it in 'run'"
        fi
        if [[ $word == --journal || $word == --journal=* ]]; then
            fail "'$1' takes no --journal: set SMARTDELAY_JOURNAL for the job"
        fi
        step_command+=("$word")
    done
}

# dry_run WHAT OPTION... finds a mistake before anything is started. The options must begin with a check: after
# one, a stray word is an error, where it would otherwise be run as a command. They must end with a --report,
# or the plan would go to the user's.
dry_run() {
    "$step_binary" --plan "${@:2}" >/dev/null || fail "smartdelay refused the options for $1: see the line above"
}

# has_check OPTION... needs options that have passed a dry run. smartdelay refuses to replay stdin exactly when
# there is a check, since the command then follows a wait. A worker, which it also refuses, can have no check.
has_check() {
    local option
    for option in "$@"; do
        [ "$option" != --worker ] || return 1
    done
    ! "$step_binary" --plan "$@" --report "$step_folder/plan.json" --stdin replay -- true >/dev/null 2>&1
}

add_wait() {
    local name=$SMARTDELAY_INPUT_NAME target
    if is_set "$name" && has_script; then
        # With a server, the row's time includes the script's.
        if is_set "$SMARTDELAY_INPUT_START"; then name+=" (with server)"; else name+=" (wait)"; fi
    fi
    step_command+=("$step_binary")
    add_option --name "$name"
    add_option --timeout "$SMARTDELAY_INPUT_WAIT_TIMEOUT"
    add_option --start "$SMARTDELAY_INPUT_START"
    while read -r target; do
        add_option --for "$target"
    done <<<"$SMARTDELAY_INPUT_FOR"
    add_words wait-options "$SMARTDELAY_INPUT_WAIT_OPTIONS"
    dry_run "the wait" --file . "${step_command[@]:1}" --report "$step_folder/plan.json" --then true
    has_check "${step_command[@]:1}" || fail "there is nothing to wait for: give 'for', or a check in 'wait-options'"
    step_command+=(--journal "$step_folder/wait.jsonl")
}

# The first word that is no comment. Any more, or an assignment, could show a secret.
script_name() {
    local word plain='^[[:alnum:]_./-]+$'
    while read -r word _; do
        case $word in '' | '#'*) ;; *) break ;; esac
    done <<<"$SMARTDELAY_INPUT_RUN"
    if [[ $word =~ $plain ]]; then echo "$word"; else echo run; fi
}

add_script() {
    local name=$SMARTDELAY_INPUT_NAME first_option
    is_set "$name" || name=$(script_name)
    step_command+=("$step_binary")
    first_option=${#step_command[@]}
    add_option --name "$name"
    if has_wait; then
        # As on the command line, what follows a wait runs once, unless a later option says otherwise.
        add_option --max-attempts 1
    fi
    add_option --max-attempts "$SMARTDELAY_INPUT_ATTEMPTS"
    add_option --timeout "$SMARTDELAY_INPUT_TIMEOUT"
    add_option --attempt-timeout "$SMARTDELAY_INPUT_ATTEMPT_TIMEOUT"
    add_words options "$SMARTDELAY_INPUT_OPTIONS"
    dry_run "the script" -c true "${step_command[@]:$first_option}" --report "$step_folder/plan.json"
    if has_check "${step_command[@]:$first_option}"; then
        fail "'options' takes no check: put it in 'for' or 'wait-options'"
    fi

    printf '%s\n' "$SMARTDELAY_INPUT_RUN" >"$step_folder/script.sh"
    step_command+=(--journal "$step_folder/script.jsonl")
    step_command+=(-- bash --noprofile --norc -e -o pipefail "$step_folder/script.sh")
}

# The runner sends INT, and kills 10s later. After TERM, unlike INT, smartdelay sends KILL in 5s.
cancel() {
    step_cancelled=true
    [ -z "$step_pid" ] || kill -TERM "$step_pid" 2>/dev/null || true
}

# In the background, since bash runs no trap while it waits for a command in the foreground.
run_command() {
    trap cancel INT TERM HUP
    # Without job control, the command would start with INT and QUIT ignored.
    set -m
    "${step_command[@]}" </dev/null &
    step_pid=$!
    set +m
    [ -z "$step_cancelled" ] || cancel
    # A trap ends `wait` too.
    while [ -z "$step_status" ] || kill -0 "$step_pid" 2>/dev/null; do
        step_status=0
        wait "$step_pid" 2>/dev/null || step_status=$?
    done
    step_pid=
}

# An option such as --help or --plan gives the status 0 too.
check_that_it_ran() {
    local journal=wait.jsonl
    if has_script; then journal=script.jsonl; fi
    [ -s "$step_folder/$journal" ] || fail "smartdelay recorded no run: check 'options' and 'wait-options'"
}

# field FILE NAME prints a word or a number from a journal's line. A quote within a string is escaped there, so a
# step's name cannot imitate a field.
field() {
    local pattern=",\"$2\":\"?([a-z_0-9]+)"
    if [[ -f $1 && $(<"$1") =~ $pattern ]]; then
        echo "${BASH_REMATCH[1]}"
    fi
}

write_outputs() {
    local outcome attempts
    attempts=$(field "$step_folder/script.jsonl" attempts)
    outcome=$(field "$step_folder/script.jsonl" outcome)
    [ -n "$outcome" ] || outcome=$(field "$step_folder/wait.jsonl" outcome)
    if [[ $1 != 0 && ${outcome:-success} == success ]]; then
        # The step has failed though no journal records a failure, as after a bad input.
        if [ -n "$step_cancelled" ]; then outcome=interrupted; else outcome=error; fi
    fi
    printf '%s\n' "outcome=$outcome" "attempts=$attempts" "exit-code=$1" >>"$GITHUB_OUTPUT"
}

write_table() {
    local journal=$step_folder/both.jsonl
    cat "$step_folder/wait.jsonl" "$step_folder/script.jsonl" >"$journal" 2>/dev/null
    [ -s "$journal" ] || return 0
    if [ -n "$SMARTDELAY_JOURNAL" ]; then
        cat "$journal" >>"$SMARTDELAY_JOURNAL"
    fi
    if [ "$SMARTDELAY_INPUT_SUMMARY" = true ]; then
        # Blank lines part the table from whatever else is in the summary.
        { echo && "$step_binary" --summarize "$journal" && echo; } >>"$GITHUB_STEP_SUMMARY"
    fi
}

# Runs at every exit. Nothing that fails in here changes the step's status.
finish() {
    local status=$?
    set +e
    write_outputs "$status"
    write_table
    rm -rf "$step_folder"
    exit "$status"
}

step_folder=$(mktemp -d "$RUNNER_TEMP/smartdelay.XXXXXX")
trap finish EXIT
# The inputs may hold passwords, and a script's environment often ends up in a log.
export -n SMARTDELAY_INPUT_RUN "${!SMARTDELAY_INPUT_@}"

check_inputs
find_binary
if has_wait; then add_wait; fi
if has_wait && has_script; then step_command+=(--then); fi
if has_script; then add_script; fi
run_command
if [ "$step_status" != 0 ]; then
    exit "$step_status"
fi
check_that_it_ran
