complete -c smartdelay -l then -d 'In place of --: run COMMAND once, even if no check was named' -r -f -a "(__fish_complete_command)"
complete -c smartdelay -s c -l shell -d 'Pass when /bin/sh -c SCRIPT succeeds. It runs last, once the other checks pass' -r
complete -c smartdelay -l bash -d 'As -c, but run by bash -eo pipefail. It serves in a Makefile\'s .SHELLFLAGS' -r
complete -c smartdelay -s f -l file -d 'Pass when PATH exists. Its folders need not exist yet' -r -F
complete -c smartdelay -l glob -d 'Pass when some path matches. ** spans folders, and * skips dot files' -r -F
complete -c smartdelay -l gone -d 'Pass when nothing is at PATH, not even a dangling link' -r -F
complete -c smartdelay -l exited -d 'Pass when that process has ended' -r
complete -c smartdelay -l log -d 'Pass once a line of PATH has matched. Follows truncation and rotation' -r -F
complete -c smartdelay -l says -d 'Pass once a line of the output of the group\'s services has matched' -r
complete -c smartdelay -l tcp -d 'Pass when some address of HOST accepts. A bare PORT is on localhost' -r
complete -c smartdelay -l tcp-hold -d 'With --tcp: the peer must send data, or keep the connection open for DUR' -r
complete -c smartdelay -l tcp-reply -d 'With --tcp: a line of what the peer sends must match: its banner, or its answer to --query' -r
complete -c smartdelay -l unix -d 'Pass when the Unix socket accepts. @NAME is an abstract one' -r -F
complete -c smartdelay -l for -d 'Pass when TARGET is ready: HOST:PORT, a list of those, dns:NAME, or a URL of http, postgres, mysql, redis, redis+cluster, redis+sentinel, mongodb, amqp, grpc, smtp, ssh, nats, memcached, unix or file, or libpq\'s \'host=db dbname=app\'. env:NAME takes it from that variable, or from the file that NAME_FILE names' -r -f
complete -c smartdelay -l http -d 'Pass when the reply is 2xx. With no scheme, URL is http://, and a bare PORT is on localhost' -r -f
complete -c smartdelay -l http-status -d 'These statuses pass, instead of 2xx. A listed redirect is not followed' -r
complete -c smartdelay -l http-body -d 'A line of the body\'s first 16 MiB must match too' -r
complete -c smartdelay -l http-json -d 'The body is JSON with VALUE at PATH, as in db.status=UP, or else anything but null or false. Repeatable' -r
complete -c smartdelay -l http-header -d 'Send a header, written \'Name: value\', to the URL\'s own origin only. Repeatable' -r
complete -c smartdelay -l http-method -d 'Use this method instead of GET' -r
complete -c smartdelay -l http-data -d 'Send TEXT, or with @FILE that file, as the body. The method then defaults to POST' -r
complete -c smartdelay -l ca-cert -d 'Trust the certificates in this PEM file, instead of the system\'s. PostgreSQL, MySQL and MongoDB then use verified TLS, unless the URL sets a mode' -r -F
complete -c smartdelay -l client-cert -d 'Show the server the certificate in this PEM file' -r -F
complete -c smartdelay -l client-key -d 'The key of --client-cert, if it is not in that file' -r -F
complete -c smartdelay -l newer -d 'Files must have been modified later than FILE, unless that is missing. Repeatable' -r -F
complete -c smartdelay -l match-count -d '--says and --log need N matching lines. In a group with neither, --glob needs N matches' -r
complete -c smartdelay -l query -d 'Ask the group\'s servers. SQL runs read-only, and must give a row whose first value is not NULL, false or 0. A Redis command must not give nil, 0 or nothing. With --tcp-reply, TEXT is a line to send' -r
complete -c smartdelay -l start -d 'Start /bin/sh -c SCRIPT once the checks of earlier groups have passed, and stop it, with all that it started, after COMMAND. Repeatable' -r
complete -c smartdelay -l teardown -d 'Run SCRIPT before the group\'s services are stopped. Repeatable' -r
complete -c smartdelay -l signal -d 'Stop the group\'s services and command with SIG [default: TERM]' -r
complete -c smartdelay -l stable -d 'The checks must keep passing for DUR, and files keep their size and modification time' -r
complete -c smartdelay -l on-crash -d 'When a service crashes once it is ready, fail stops COMMAND and exits 1 [default: warn; under --supervise: fail]' -r -f -a "fail\t''
warn\t''"
complete -c smartdelay -l wake-on -d 'Cut a delay short, though not below --delay, when PATH or an entry of it changes. Repeatable' -r -F
complete -c smartdelay -s t -l timeout -d 'Limit the run, except a COMMAND after the checks, stopping a command if need be. 0 is none [a wait with no -n: 60s]' -r
complete -c smartdelay -s n -l max-attempts -d 'Limit the attempts, the first included: 1 or more, or unlimited [a retry with no -t: 10]' -r
complete -c smartdelay -l retry-for -d 'Begin no attempt after DUR, but stop none. Lifts the default limit, as -t does. 0 is none' -r
complete -c smartdelay -s T -l attempt-timeout -d 'Limit one attempt, which then counts as failed. 0 is none [a network check: 5s]' -r
complete -c smartdelay -l stall -d 'Stop an attempt that has written nothing for DUR, which then counts as timed out. 0 is none' -r
complete -c smartdelay -s k -l kill-after -d 'The time from TERM to KILL when a command or service is stopped. 0 kills at once [default: 5s]' -r
complete -c smartdelay -l while-pid -d 'Give up, after one last look, when that process has ended. Repeatable' -r
complete -c smartdelay -l success-on -d 'These statuses succeed, instead of 0' -r
complete -c smartdelay -l expect -d 'Success also needs a matching line on stdout or stderr' -r
complete -c smartdelay -l fail-match -d 'An attempt with a matching line on stdout or stderr has failed, even with status 0' -r
complete -c smartdelay -l retry-on -d 'Retry only these statuses, a --retry-match or a timeout' -r
complete -c smartdelay -l retry-match -d 'Retry only a failure with a matching line, a --retry-on status or a timeout' -r
complete -c smartdelay -l stop-on -d 'Never retry these statuses. A timeout counts as 124' -r
complete -c smartdelay -l stop-match -d 'Never retry a failure whose stdout or stderr has a matching line. Such a line in a --log or from a service ends the wait' -r
complete -c smartdelay -l retry-after-match -d 'Wait at least as long as the first group of its last match in a failed attempt\'s output says' -r
complete -c smartdelay -l on-retry -d 'Run SCRIPT between a failed attempt and the next' -r
complete -c smartdelay -s s -l schedule -d 'How the delays go on [default: fibonacci; a worker: adaptive]' -r -f -a "fibonacci\t''
adaptive\t''
exponential\t''
linear\t''
fixed\t''"
complete -c smartdelay -s d -l delay -d 'The delay that a schedule starts from [default: 100ms; a worker: 128ms]. A list such as 1m,5m,30m gives these delays in turn, and then the last one again' -r
complete -c smartdelay -l min-delay -d 'The shortest delay [default: delay / 8; a worker: delay / 128]' -r
complete -c smartdelay -l max-delay -d 'The longest delay [a retry: 50 x delay; a wait: 10 x; a worker: 256 x]' -r
complete -c smartdelay -l jitter -d 'Shorten each delay at random by up to this share, from 0 to 1 [default: 0.2; fixed or a list: 0]' -r
complete -c smartdelay -l seed -d 'Repeat the random draws of a run. The JSON report gives each run\'s seed' -r
complete -c smartdelay -l fib-start -d 'Fibonacci: begin with the multiples K+1 and K+2. random draws K from 0 to 9 [default: 0]' -r
complete -c smartdelay -l factor -d 'Exponential: multiply by F each time [default: 2]' -r
complete -c smartdelay -l adapt -d 'Adaptive: binary halves or doubles the delay; step moves it by --step; hybrid takes a step when it changes direction; rate, for a worker, calculates it from the rate of work [default: binary; with --step: step]' -r -f -a "binary\t''
step\t''
hybrid\t''
rate\t''"
complete -c smartdelay -l step -d 'Adaptive: the size of a step [default: 100ms]' -r
complete -c smartdelay -l progress -d 'Adaptive: matching output that this run has not seen before is progress, and shortens the delay' -r
complete -c smartdelay -l learn -d 'Adaptive: keep in FILE when runs became ready, and spend the attempts around that time' -r -F
complete -c smartdelay -l share -d 'Take turns with the other runs that name FILE: while their attempts fail, all find one pace' -r -F
complete -c smartdelay -l plan -d 'Print the delays and run nothing. --plan=0,0,3 gives an adaptive schedule each round\'s work' -r
complete -c smartdelay -l idle-on -d 'These statuses mean that there was nothing to do' -r
complete -c smartdelay -l work-count -d 'A run\'s work is the sum of the numbers that the first group captures. 0 or nothing is idle' -r
complete -c smartdelay -l target -d 'Hold the delay while a round\'s work is in this range' -r
complete -c smartdelay -l idle-exit -d 'End after DUR with no work' -r
complete -c smartdelay -l drain -d 'On TERM, start no more jobs, let the running one finish for up to DUR, and exit 0 if it did' -r
complete -c smartdelay -l stdin -d 'auto gives every attempt the same input and takes no more than was read; replay may read ahead; inherit leaves stdin alone [default: auto]' -r -f -a "auto\t''
replay\t''
inherit\t''"
complete -c smartdelay -l output -d 'live shows all output as it comes; clean sends that of failed attempts to stderr; last shows the final attempt\'s only [default: live]' -r -f -a "live\t''
clean\t''
last\t''"
complete -c smartdelay -l name -d 'Begin each line with smartdelay[NAME]:, and put NAME in the report and the journal' -r
complete -c smartdelay -l report -d 'Also write the report to FILE as JSON. - is stdout' -r -F
complete -c smartdelay -l journal -d 'Add the report, less its history, to FILE as one line' -r -F
complete -c smartdelay -l summarize -d 'Print where the time went in a journal, as a Markdown table, and run nothing. - is stdin' -r -F
complete -c smartdelay -l stop -d 'Stop these detached services, or all, newest first. Exits 1 if one had crashed' -r
complete -c smartdelay -l status -d 'Print a table of these detached services, or all. Exits 0 only if they are running' -r
complete -c smartdelay -l logs -d 'Print the logs of these detached services, or all, and follow them until all have ended' -r
complete -c smartdelay -l help -d 'Print the whole help. --help TOPIC prints one screen for one job: retry, files, servers, services, schedules, worker or reports' -r
complete -c smartdelay -l completions -d 'Print the completion script for a shell' -r -f -a "bash\t''
zsh\t''
fish\t''"
complete -c smartdelay -l insecure -d 'Accept any certificate'
complete -c smartdelay -l invert -d 'A check passes when it would fail, though never when it could not be made'
complete -c smartdelay -l non-empty -d 'Files must hold at least one byte'
complete -c smartdelay -l fresh -d 'Files must be created or changed, and log lines written, after smartdelay started'
complete -c smartdelay -l closed -d 'No process may have the files open for writing'
complete -c smartdelay -l next -d 'Begin a new group of checks, with its own options for services, --invert, --non-empty, --fresh, --closed, --newer, --match-count, --query, and HTTP, TCP and TLS options'
complete -c smartdelay -l fail-if -d 'Begin a group whose checks, if they all pass, end the wait with status 1. With no check, its --http-status, --http-body and --http-json judge the replies to the group before. Repeatable'
complete -c smartdelay -l reuse -d 'If the group\'s servers answer already, use them and start nothing'
complete -c smartdelay -l any -d 'One passing check is enough'
complete -c smartdelay -s F -l literal -d 'Every REGEX is plain text'
complete -c smartdelay -l detach -d 'With --start and --name, in place of COMMAND: exit once the checks pass, and leave the services running, with their output in NAME.log'
complete -c smartdelay -l supervise -d 'Run COMMAND once, and stop all that is detached below it, however it ends'
complete -c smartdelay -l no-watch -d 'Look only when the schedule says: no file events, and no fast polling of a local port'
complete -c smartdelay -l triage -d 'Read why an attempt failed: stop at once on a 404 or a typo, and outlast an outage [for 2m]'
complete -c smartdelay -l backpressure -d 'Rest at least 6 times as long as the slowest recent attempt took, up to a quarter of -t, so that a crowd of waiters spares a slow server'
complete -c smartdelay -l worker -d 'Run the command again at once while it finds work, and sleep when it finds none'
complete -c smartdelay -s q -l quiet -d 'Say nothing but smartdelay\'s own errors and warnings'
complete -c smartdelay -s v -l verbose -d 'Log every attempt, and end with a timeline. Twice: after a failed wait, also show a log\'s last lines and the start of a body'
complete -c smartdelay -l free-port -d 'Print a port that is free on loopback, and that no other call is given for a minute'
complete -c smartdelay -s h -d 'Print a summary'
complete -c smartdelay -s V -l version -d 'Print the version'
complete -c smartdelay -l man -d 'Print the man page'
