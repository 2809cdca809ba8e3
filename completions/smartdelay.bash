# shellcheck shell=bash
# Completes smartdelay's options, and then its COMMAND as if that stood alone.
# It keeps to bash 3.2, which macOS has. With no reply, bash itself completes the names of files.

# BEGIN the table that is generated from the options
_smartdelay_options='
    --then -c --shell --bash -f --file --glob --gone
    --exited --log --says --tcp --tcp-hold --tcp-reply --unix --for
    --http --http-status --http-body --http-json --http-header --http-method --http-data --ca-cert
    --insecure --client-cert --client-key --invert --non-empty --fresh --closed --newer
    --match-count --query --next --fail-if --start --reuse --teardown --signal
    --any --stable -F --literal --detach --supervise --on-crash --no-watch
    --wake-on -t --timeout -n --max-attempts --retry-for -T --attempt-timeout
    --stall -k --kill-after --while-pid --triage --success-on --expect --fail-match
    --retry-on --retry-match --stop-on --stop-match --retry-after-match --on-retry -s --schedule
    -d --delay --min-delay --max-delay --jitter --seed --fib-start --factor
    --adapt --step --progress --learn --backpressure --share --plan --worker
    --idle-on --work-count --target --idle-exit --drain --stdin --output -q
    --quiet -v --verbose --name --report --journal --summarize --stop
    --status --logs --free-port -h --help -V --version --completions
    --man
'
_smartdelay_values_of() {
    case $1 in
        --http-method) awaited=',GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS' ;;
        --signal) awaited=',HUP,INT,QUIT,TERM,KILL,USR1,USR2' ;;
        --stdin) awaited=',auto,replay,inherit' ;;
        --completions) awaited=',bash,zsh,fish,powershell' ;;
        --adapt) awaited=',binary,step,hybrid,rate' ;;
        --on-crash) awaited=',fail,warn' ;;
        -s | --schedule) awaited=',fibonacci,adaptive,exponential,linear,fixed' ;;
        --output) awaited=',live,clean,last' ;;
        --fib-start) awaited=',random' ;;
        -h | --help) awaited=',retry,files,servers,services,schedules,worker,reports' ;;
        -n | --max-attempts) awaited=',unlimited' ;;
        -- | --then) awaited='command' ;;
        -f | --file | --glob | --gone | --unix | --ca-cert | --client-cert | --client-key | --newer | --wake-on | --learn | --share | --report | --journal | --summarize) awaited='file' ;;
        --log) awaited='file text' ;;
        -c | --shell | --bash | --start | --teardown | --on-retry) awaited='script' ;;
        --stop | --status | --logs) awaited='services' ;;
        --exited | --says | --tcp | --tcp-hold | --tcp-reply | --for | --http | --http-status | --http-body | --http-json | --http-header | --http-data | --match-count | --query | --stable | -t | --timeout | --retry-for | -T | --attempt-timeout | --stall | -k | --kill-after | --while-pid | --success-on | --expect | --fail-match | --retry-on | --retry-match | --stop-on | --stop-match | --retry-after-match | -d | --delay | --min-delay | --max-delay | --jitter | --seed | --factor | --step | --progress | --idle-on | --work-count | --target | --idle-exit | --drain | --name) awaited='text' ;;
        *) awaited= ;;
    esac
}
# END of the table

# Sets `awaited` to the values that must follow the word $1, which is an option or several letters.
_smartdelay_read_option() {
    local letters=${1#-}
    if [[ $1 == --* ]]; then
        _smartdelay_values_of "${1%%=*}"
        [[ $1 != *=* ]] || _smartdelay_take_value
        return
    fi
    awaited=
    while [[ $letters && ! $awaited ]]; do
        _smartdelay_values_of "-${letters:0:1}"
        letters=${letters:1}
    done
    [[ ! $letters ]] || _smartdelay_take_value
}

_smartdelay_take_value() {
    case $awaited in
        command | services) ;;
        *' '*) awaited=${awaited#* } ;;
        *) awaited= ;;
    esac
}

# Sets `typed` to the words up to the cursor, whole, since bash cuts db:5432 and a=b in three.
# For each, `pieces` has the index of its start in COMP_WORDS, and `columns` that in COMP_LINE.
_smartdelay_read_words() {
    local rest=${COMP_LINE:0:COMP_POINT} index piece space count=0
    for ((index = 0; index <= COMP_CWORD; index++)); do
        space=${rest%%[![:space:]]*}
        rest=${rest:${#space}}
        if [[ $space ]] || ((count == 0)); then
            typed[count]=
            pieces[count]=$index
            columns[count]=$((COMP_POINT - ${#rest}))
            count=$((count + 1))
        fi
        piece=${COMP_WORDS[index]}
        ((index < COMP_CWORD)) || piece=$rest
        typed[count-1]+=$piece
        rest=${rest:${#piece}}
    done
}

# bash 3.2 has no compopt.
_smartdelay_set_option() {
    if [[ $(type -t compopt) ]]; then
        compopt "$@" 2>/dev/null
    fi
}

# Replies with those of its arguments that begin as `current` does, and with no file.
_smartdelay_offer() {
    local candidate
    _smartdelay_set_option +o default
    for candidate; do
        if [[ $candidate == "$current"* ]]; then
            COMPREPLY+=("$lead$candidate")
        fi
    done
}

_smartdelay_offer_services() {
    local log name
    _smartdelay_offer
    for log in "${SMARTDELAY_DIR:-.smartdelay}"/*.log; do
        name=${log##*/}
        [[ $name == *[!A-Za-z0-9._-]* ]] || _smartdelay_offer "${name%.log}"
    done
}

# Replies with the lines of $1. bash 3.2 has no mapfile.
_smartdelay_reply_with() {
    local line
    while IFS= read -r line; do
        [[ ! $line ]] || COMPREPLY+=("$line")
    done <<<"$1"
}

_smartdelay_offer_programs() {
    [[ $current == */* ]] || _smartdelay_reply_with "$(compgen -P "$lead" -c -- "$current")"
}

# Completes the arguments of the command that begins at COMP_WORDS[$1], in the column $2.
_smartdelay_delegate() {
    local function
    # These belong to the package bash-completion, from its release 2.12 and before it.
    for function in _comp_command_offset _command_offset; do
        if declare -F "$function" >/dev/null; then
            _smartdelay_set_option +o default
            "$function" "$1"
            return
        fi
    done

    COMP_WORDS=("${COMP_WORDS[@]:$1}")
    COMP_CWORD=$((COMP_CWORD - $1))
    COMP_LINE=${COMP_LINE:$2}
    COMP_POINT=$((COMP_POINT - $2))
    local program=${COMP_WORDS[0]##*/} piece=${COMP_WORDS[COMP_CWORD]} rule rest
    rule=$(complete -p -- "$program" 2>/dev/null) || return 0
    _smartdelay_set_option +o default
    rest=$rule
    while [[ $rest == *' -o '* ]]; do
        rest=${rest#* -o }
        _smartdelay_set_option -o "${rest%% *}"
    done
    if [[ $rule == *' -F '* ]]; then
        function=${rule#* -F }
        "${function%% *}" "$program" "$piece" "${COMP_WORDS[COMP_CWORD - 1]}"
    else
        rule=${rule#complete }
        _smartdelay_reply_with "$(eval "compgen ${rule% *}" -- '"$piece"' 2>/dev/null)"
    fi
}

_smartdelay() {
    local typed pieces columns awaited='' index word last
    COMPREPLY=()
    _smartdelay_read_words
    last=$((${#typed[@]} - 1))
    for ((index = 1; index < last; index++)); do
        word=${typed[index]}
        if [[ $word == [\<\>]* || $word == [0-9\&][\<\>]* ]]; then
            # A redirection, whose file may be the next word.
            [[ $word != *[\<\>] ]] || index=$((index + 1))
        elif [[ $awaited == command && $word == -- ]]; then
            continue
        elif [[ $word == -?* && (! $awaited || $awaited == services) ]]; then
            _smartdelay_read_option "$word"
        elif [[ $awaited && $awaited != command ]]; then
            _smartdelay_take_value
        else
            _smartdelay_delegate "${pieces[index]}" "${columns[index]}"
            return
        fi
    done
    # The word at the cursor is the file of a redirection.
    ((index == last)) || return 0

    local current=${typed[last]} lead='' IFS=$' \t\n'
    if [[ $current == -* && (! $awaited || $awaited == services) ]]; then
        awaited=options
        if [[ $current == --*=* ]]; then
            _smartdelay_values_of "${current%%=*}"
            awaited=${awaited:-text}
            [[ $COMP_WORDBREAKS == *=* ]] || lead=${current%%=*}=
            current=${current#*=}
        fi
    fi
    awaited=${awaited%% *}
    # shellcheck disable=SC2086 # The lists are to be split.
    case $awaited in
        file) ;;
        text) _smartdelay_offer ;;
        options) _smartdelay_offer $_smartdelay_options ;;
        services) _smartdelay_offer_services ;;
        '' | command | script) _smartdelay_offer_programs ;;
        ,*) _smartdelay_offer ${awaited//,/ } ;;
    esac
}

complete -o default -F _smartdelay smartdelay
