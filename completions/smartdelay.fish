# Completes smartdelay's options, and then its COMMAND as if that stood alone.

# Prints the values that must follow a word, which is an option or several letters.
function __smartdelay_values_after --argument-names word
    if string match -q -- '--*' $word
        set -l parts (string split -m 1 = -- $word)
        set -l values (__smartdelay_values_of $parts[1])
        set -q parts[2]; and set -e values[1]
        string join \n -- $values
        return
    end
    set -l letters (string split '' -- $word)[2..]
    while set -q letters[1]
        set -l values (__smartdelay_values_of -$letters[1])
        set -e letters[1]
        if set -q values[1]
            set -q letters[1]; or string join \n -- $values
            return
        end
    end
end

# Prints what belongs at the cursor: a value, `options`, or `command` and then its words so far.
function __smartdelay_awaited
    set -l words (commandline -opc)[2..]
    set -l awaited
    while set -q words[1]
        if test "$awaited" = command
            test $words[1] = --; or break
        else if contains -- "$awaited" '' services; and string match -qr -- '^-.' $words[1]
            set awaited (__smartdelay_values_after $words[1])
        else if not set -q awaited[1]
            set awaited command
            break
        else if test "$awaited" != services
            set -e awaited[1]
        end
        set -e words[1]
    end
    set -q awaited[1]; or set awaited options
    printf '%s\n' $awaited[1] (string escape -- $words)
end

function __smartdelay_is_before_command
    test (__smartdelay_awaited)[1] != command
end

# What is neither an option nor the value that one requires, which fish completes by the table.
function __smartdelay_arguments
    set -l awaited (__smartdelay_awaited)
    set -l current (commandline -ct)
    switch $awaited[1]
        case options
            string match -q -- '-*' $current; or complete -C "$current"
        case command
            complete -C (string join ' ' -- $awaited[2..] "$current")
        case services
            set -l folder .smartdelay
            test -n "$SMARTDELAY_DIR"; and set folder $SMARTDELAY_DIR
            set -l logs $folder/*.log
            string replace -r '.*/(.*)\.log$' '$1' -- $logs
        case ',*'
            string split -n , -- $awaited[1]
    end
end

complete -c smartdelay -f -a '(__smartdelay_arguments)'

# BEGIN the table that is generated from the options
function __smartdelay_values_of
    switch $argv[1]
        case '--http-method'
            printf '%s\n' ,GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS
        case '--signal'
            printf '%s\n' ,HUP,INT,QUIT,TERM,KILL,USR1,USR2
        case '--stdin'
            printf '%s\n' ,auto,replay,inherit
        case '--completions'
            printf '%s\n' ,bash,zsh,fish,powershell
        case '--adapt'
            printf '%s\n' ,binary,step,hybrid,rate
        case '--on-crash'
            printf '%s\n' ,fail,warn
        case '-s' '--schedule'
            printf '%s\n' ,fibonacci,adaptive,exponential,linear,fixed
        case '--output'
            printf '%s\n' ,live,clean,last
        case '--fib-start'
            printf '%s\n' ,random
        case '-h' '--help'
            printf '%s\n' ,retry,files,servers,services,schedules,worker,reports
        case '-n' '--max-attempts'
            printf '%s\n' ,unlimited
        case '--' '--then'
            printf '%s\n' command
        case '-f' '--file' '--glob' '--gone' '--unix' '--ca-cert' '--client-cert' '--client-key' '--newer' '--wake-on' '--learn' '--share' '--report' '--journal' '--summarize'
            printf '%s\n' file
        case '--log'
            printf '%s\n' file text
        case '-c' '--shell' '--bash' '--start' '--teardown' '--on-retry'
            printf '%s\n' script
        case '--stop' '--status' '--logs'
            printf '%s\n' services
        case '--exited' '--says' '--tcp' '--tcp-hold' '--tcp-reply' '--for' '--http' '--http-status' '--http-body' '--http-json' '--http-header' '--http-data' '--match-count' '--query' '--stable' '-t' '--timeout' '--retry-for' '-T' '--attempt-timeout' '--stall' '-k' '--kill-after' '--while-pid' '--success-on' '--expect' '--fail-match' '--retry-on' '--retry-match' '--stop-on' '--stop-match' '--retry-after-match' '-d' '--delay' '--min-delay' '--max-delay' '--jitter' '--seed' '--factor' '--step' '--progress' '--idle-on' '--work-count' '--target' '--idle-exit' '--drain' '--name'
            printf '%s\n' text
    end
end
complete -c smartdelay -n __smartdelay_is_before_command -l then -d 'In place of --: run COMMAND once, even if no check was named'
complete -c smartdelay -n __smartdelay_is_before_command -s c -l shell -xa '(__fish_complete_command)' -d 'Pass when SCRIPT succeeds in /bin/sh (on Windows, cmd.exe)'
complete -c smartdelay -n __smartdelay_is_before_command -l bash -xa '(__fish_complete_command)' -d 'As -c, but run by bash -eo pipefail'
complete -c smartdelay -n __smartdelay_is_before_command -s f -l file -rF -d 'Pass when PATH exists'
complete -c smartdelay -n __smartdelay_is_before_command -l glob -rF -d 'Pass when some path matches'
complete -c smartdelay -n __smartdelay_is_before_command -l gone -rF -d 'Pass when nothing is at PATH, not even a dangling link'
complete -c smartdelay -n __smartdelay_is_before_command -l exited -x -d 'Pass when that process has ended'
complete -c smartdelay -n __smartdelay_is_before_command -l log -rF -d 'Pass once a line of PATH has matched'
complete -c smartdelay -n __smartdelay_is_before_command -l says -x -d 'Pass once a line of the output of the group\'s services has matched'
complete -c smartdelay -n __smartdelay_is_before_command -l tcp -x -d 'Pass when some address of HOST accepts'
complete -c smartdelay -n __smartdelay_is_before_command -l tcp-hold -x -d 'With --tcp: the peer must send data, or keep the connection open for DUR'
complete -c smartdelay -n __smartdelay_is_before_command -l tcp-reply -x -d 'With --tcp: a line of what the peer sends must match: its banner, or its answer to --query'
complete -c smartdelay -n __smartdelay_is_before_command -l unix -rF -d 'Pass when the Unix socket accepts'
complete -c smartdelay -n __smartdelay_is_before_command -l for -x -d 'Pass when TARGET is ready: HOST:PORT, a list of those, dns:NAME, or a URL of http, postgres, mysql, redis, redis+cluster, redis+sentinel, mongodb, amqp, grpc, smtp, ssh, nats, memcached, unix or file, or libpq\'s \'host=db dbname=app\''
complete -c smartdelay -n __smartdelay_is_before_command -l http -x -d 'Pass when the reply is 2xx'
complete -c smartdelay -n __smartdelay_is_before_command -l http-status -x -d 'These statuses pass, instead of 2xx'
complete -c smartdelay -n __smartdelay_is_before_command -l http-body -x -d 'A line of the body\'s first 16 MiB must match too'
complete -c smartdelay -n __smartdelay_is_before_command -l http-json -x -d 'The body is JSON with VALUE at PATH, as in db.status=UP, or else anything but null or false'
complete -c smartdelay -n __smartdelay_is_before_command -l http-header -x -d 'Send a header, written \'Name: value\', to the URL\'s own origin only'
complete -c smartdelay -n __smartdelay_is_before_command -l http-method -xa 'GET HEAD POST PUT PATCH DELETE OPTIONS' -d 'Use this method instead of GET'
complete -c smartdelay -n __smartdelay_is_before_command -l http-data -x -d 'Send TEXT, or with @FILE that file, as the body'
complete -c smartdelay -n __smartdelay_is_before_command -l ca-cert -rF -d 'Trust the certificates in this PEM file, instead of the system\'s'
complete -c smartdelay -n __smartdelay_is_before_command -l insecure -d 'Accept any certificate'
complete -c smartdelay -n __smartdelay_is_before_command -l client-cert -rF -d 'Show the server the certificate in this PEM file'
complete -c smartdelay -n __smartdelay_is_before_command -l client-key -rF -d 'The key of --client-cert, if it is not in that file'
complete -c smartdelay -n __smartdelay_is_before_command -l invert -d 'A check passes when it would fail, though never when it could not be made'
complete -c smartdelay -n __smartdelay_is_before_command -l non-empty -d 'Files must hold at least one byte'
complete -c smartdelay -n __smartdelay_is_before_command -l fresh -d 'Files must be created or changed, and log lines written, after smartdelay started'
complete -c smartdelay -n __smartdelay_is_before_command -l closed -d 'No process may have the files open for writing'
complete -c smartdelay -n __smartdelay_is_before_command -l newer -rF -d 'Files must have been modified later than FILE, unless that is missing'
complete -c smartdelay -n __smartdelay_is_before_command -l match-count -x -d '--says and --log need N matching lines'
complete -c smartdelay -n __smartdelay_is_before_command -l query -x -d 'Ask the group\'s servers'
complete -c smartdelay -n __smartdelay_is_before_command -l next -d 'Begin a new group of checks, with its own options for services, --invert, --non-empty, --fresh, --closed, --newer, --match-count, --query, and HTTP, TCP and TLS options'
complete -c smartdelay -n __smartdelay_is_before_command -l fail-if -d 'Begin a group whose checks, if they all pass, end the wait with status 1'
complete -c smartdelay -n __smartdelay_is_before_command -l start -xa '(__fish_complete_command)' -d 'Start SCRIPT in /bin/sh (on Windows, cmd.exe) once the checks of earlier groups have passed, and stop it, with all that it started, after COMMAND'
complete -c smartdelay -n __smartdelay_is_before_command -l reuse -d 'If the group\'s servers answer already, use them and start nothing'
complete -c smartdelay -n __smartdelay_is_before_command -l teardown -xa '(__fish_complete_command)' -d 'Run SCRIPT before the group\'s services are stopped'
complete -c smartdelay -n __smartdelay_is_before_command -l signal -xa 'HUP INT QUIT TERM KILL USR1 USR2' -d 'Stop the group\'s services and command with SIG'
complete -c smartdelay -n __smartdelay_is_before_command -l any -d 'One passing check is enough'
complete -c smartdelay -n __smartdelay_is_before_command -l stable -x -d 'The checks must keep passing for DUR, and files keep their size and modification time'
complete -c smartdelay -n __smartdelay_is_before_command -s F -l literal -d 'Every REGEX is plain text'
complete -c smartdelay -n __smartdelay_is_before_command -l detach -d 'With --start and --name, in place of COMMAND: exit once the checks pass, and leave the services running, with their output in NAME.log'
complete -c smartdelay -n __smartdelay_is_before_command -l supervise -d 'Run COMMAND once, and stop all that is detached below it, however it ends'
complete -c smartdelay -n __smartdelay_is_before_command -l on-crash -xa 'fail warn' -d 'When a service crashes once it is ready, fail stops COMMAND and exits 1'
complete -c smartdelay -n __smartdelay_is_before_command -l no-watch -d 'Look only when the schedule says: no file events, and no fast polling of a local port'
complete -c smartdelay -n __smartdelay_is_before_command -l wake-on -rF -d 'Cut a delay short, though not below --delay, when PATH or an entry of it changes'
complete -c smartdelay -n __smartdelay_is_before_command -s t -l timeout -x -d 'Limit the run, except a COMMAND after the checks, stopping a command if need be'
complete -c smartdelay -n __smartdelay_is_before_command -s n -l max-attempts -xa 'unlimited' -d 'Limit the attempts, the first included: 1 or more, or unlimited'
complete -c smartdelay -n __smartdelay_is_before_command -l retry-for -x -d 'Begin no attempt after DUR, but stop none'
complete -c smartdelay -n __smartdelay_is_before_command -s T -l attempt-timeout -x -d 'Limit one attempt, which then counts as failed'
complete -c smartdelay -n __smartdelay_is_before_command -l stall -x -d 'Stop an attempt that has written nothing for DUR, which then counts as timed out'
complete -c smartdelay -n __smartdelay_is_before_command -s k -l kill-after -x -d 'The time from TERM to KILL when a command or service is stopped'
complete -c smartdelay -n __smartdelay_is_before_command -l while-pid -x -d 'Give up, after one last look, when that process has ended'
complete -c smartdelay -n __smartdelay_is_before_command -l triage -d 'Read why an attempt failed: stop at once on a 404 or a typo, and outlast an outage'
complete -c smartdelay -n __smartdelay_is_before_command -l success-on -x -d 'These statuses succeed, instead of 0'
complete -c smartdelay -n __smartdelay_is_before_command -l expect -x -d 'Success also needs a matching line on stdout or stderr'
complete -c smartdelay -n __smartdelay_is_before_command -l fail-match -x -d 'An attempt with a matching line on stdout or stderr has failed, even with status 0'
complete -c smartdelay -n __smartdelay_is_before_command -l retry-on -x -d 'Retry only these statuses, a --retry-match or a timeout'
complete -c smartdelay -n __smartdelay_is_before_command -l retry-match -x -d 'Retry only a failure with a matching line, a --retry-on status or a timeout'
complete -c smartdelay -n __smartdelay_is_before_command -l stop-on -x -d 'Never retry these statuses'
complete -c smartdelay -n __smartdelay_is_before_command -l stop-match -x -d 'Never retry a failure whose stdout or stderr has a matching line'
complete -c smartdelay -n __smartdelay_is_before_command -l retry-after-match -x -d 'Wait at least as long as the first group of its last match in a failed attempt\'s output says'
complete -c smartdelay -n __smartdelay_is_before_command -l on-retry -xa '(__fish_complete_command)' -d 'Run SCRIPT between a failed attempt and the next'
complete -c smartdelay -n __smartdelay_is_before_command -s s -l schedule -xa 'fibonacci adaptive exponential linear fixed' -d 'How the delays go on'
complete -c smartdelay -n __smartdelay_is_before_command -s d -l delay -x -d 'The delay that a schedule starts from'
complete -c smartdelay -n __smartdelay_is_before_command -l min-delay -x -d 'The shortest delay'
complete -c smartdelay -n __smartdelay_is_before_command -l max-delay -x -d 'The longest delay'
complete -c smartdelay -n __smartdelay_is_before_command -l jitter -x -d 'Shorten each delay at random by up to this share, from 0 to 1'
complete -c smartdelay -n __smartdelay_is_before_command -l seed -x -d 'Repeat the random draws of a run'
complete -c smartdelay -n __smartdelay_is_before_command -l fib-start -xa 'random' -d 'Fibonacci: begin with the multiples K+1 and K+2'
complete -c smartdelay -n __smartdelay_is_before_command -l factor -x -d 'Exponential: multiply by F each time'
complete -c smartdelay -n __smartdelay_is_before_command -l adapt -xa 'binary step hybrid rate' -d 'Adaptive: binary halves or doubles the delay; step moves it by --step; hybrid takes a step when it changes direction; rate, for a worker, calculates it from the rate of work'
complete -c smartdelay -n __smartdelay_is_before_command -l step -x -d 'Adaptive: the size of a step'
complete -c smartdelay -n __smartdelay_is_before_command -l progress -x -d 'Adaptive: matching output that this run has not seen before is progress, and shortens the delay'
complete -c smartdelay -n __smartdelay_is_before_command -l learn -rF -d 'Adaptive: keep in FILE when runs became ready, and spend the attempts around that time'
complete -c smartdelay -n __smartdelay_is_before_command -l backpressure -d 'Rest at least 6 times as long as the slowest recent attempt took, up to a quarter of -t, so that a crowd of waiters spares a slow server'
complete -c smartdelay -n __smartdelay_is_before_command -l share -rF -d 'Take turns with the other runs that name FILE: while their attempts fail, all find one pace'
complete -c smartdelay -n __smartdelay_is_before_command -l plan -d 'Print the delays and run nothing'
complete -c smartdelay -n __smartdelay_is_before_command -l worker -d 'Run the command again at once while it finds work, and sleep when it finds none'
complete -c smartdelay -n __smartdelay_is_before_command -l idle-on -x -d 'These statuses mean that there was nothing to do'
complete -c smartdelay -n __smartdelay_is_before_command -l work-count -x -d 'A run\'s work is the sum of the numbers that the first group captures'
complete -c smartdelay -n __smartdelay_is_before_command -l target -x -d 'Hold the delay while a round\'s work is in this range'
complete -c smartdelay -n __smartdelay_is_before_command -l idle-exit -x -d 'End after DUR with no work'
complete -c smartdelay -n __smartdelay_is_before_command -l drain -x -d 'On TERM, start no more jobs, let the running one finish for up to DUR, and exit 0 if it did'
complete -c smartdelay -n __smartdelay_is_before_command -l stdin -xa 'auto replay inherit' -d 'auto gives every attempt the same input and takes no more than was read; replay may read ahead; inherit leaves stdin alone'
complete -c smartdelay -n __smartdelay_is_before_command -l output -xa 'live clean last' -d 'live shows all output as it comes; clean sends that of failed attempts to stderr; last shows the final attempt\'s only'
complete -c smartdelay -n __smartdelay_is_before_command -s q -l quiet -d 'Say nothing but smartdelay\'s own errors and warnings'
complete -c smartdelay -n __smartdelay_is_before_command -s v -l verbose -d 'Log every attempt, and end with a timeline'
complete -c smartdelay -n __smartdelay_is_before_command -l name -x -d 'Begin each line with smartdelay[NAME]:, and put NAME in the report and the journal'
complete -c smartdelay -n __smartdelay_is_before_command -l report -rF -d 'Also write the report to FILE as JSON'
complete -c smartdelay -n __smartdelay_is_before_command -l journal -rF -d 'Add the report, less its history, to FILE as one line'
complete -c smartdelay -n __smartdelay_is_before_command -l summarize -rF -d 'Print where the time went in a journal, as a Markdown table, and run nothing'
complete -c smartdelay -n __smartdelay_is_before_command -l stop -d 'Stop these detached services, or all, newest first'
complete -c smartdelay -n __smartdelay_is_before_command -l status -d 'Print a table of these detached services, or all'
complete -c smartdelay -n __smartdelay_is_before_command -l logs -d 'Print the logs of these detached services, or all, and follow them until all have ended'
complete -c smartdelay -n __smartdelay_is_before_command -l free-port -d 'Print a port that is free on loopback, and that no other call is given for a minute'
complete -c smartdelay -n __smartdelay_is_before_command -s h -d 'Print a summary'
complete -c smartdelay -n __smartdelay_is_before_command -l help -d 'Print the whole help'
complete -c smartdelay -n __smartdelay_is_before_command -s V -l version -d 'Print the version'
complete -c smartdelay -n __smartdelay_is_before_command -l completions -xa 'bash zsh fish powershell' -d 'Print the completion script for a shell'
complete -c smartdelay -n __smartdelay_is_before_command -l man -d 'Print the man page'
# END of the table
