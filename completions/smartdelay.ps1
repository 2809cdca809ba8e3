# Completes smartdelay's options, and then its COMMAND as if that stood alone.
# With no reply, PowerShell itself completes the names of files.

Register-ArgumentCompleter -Native -CommandName smartdelay, smartdelay.exe -ScriptBlock {
    param(
        [string] $current,
        [System.Management.Automation.Language.CommandAst] $line,
        [int] $cursor
    )

    [hashtable[]] $options = @(
        # BEGIN the table that is generated from the options
        @{ Names = @('--then'); Values = @('command'); Help = 'In place of --: run COMMAND once, even if no check was named' }
        @{ Names = @('-c', '--shell'); Values = @('script'); Help = 'Pass when SCRIPT succeeds in /bin/sh (on Windows, cmd.exe)' }
        @{ Names = @('--bash'); Values = @('script'); Help = 'As -c, but run by bash -eo pipefail' }
        @{ Names = @('-f', '--file'); Values = @('file'); Help = 'Pass when PATH exists' }
        @{ Names = @('--glob'); Values = @('file'); Help = 'Pass when some path matches' }
        @{ Names = @('--gone'); Values = @('file'); Help = 'Pass when nothing is at PATH, not even a dangling link' }
        @{ Names = @('--exited'); Values = @('text'); Help = 'Pass when that process has ended' }
        @{ Names = @('--log'); Values = @('file', 'text'); Help = 'Pass once a line of PATH has matched' }
        @{ Names = @('--says'); Values = @('text'); Help = 'Pass once a line of the output of the group''s services has matched' }
        @{ Names = @('--tcp'); Values = @('text'); Help = 'Pass when some address of HOST accepts' }
        @{ Names = @('--tcp-hold'); Values = @('text'); Help = 'With --tcp: the peer must send data, or keep the connection open for DUR' }
        @{ Names = @('--tcp-reply'); Values = @('text'); Help = 'With --tcp: a line of what the peer sends must match: its banner, or its answer to --query' }
        @{ Names = @('--unix'); Values = @('file'); Help = 'Pass when the Unix socket accepts' }
        @{ Names = @('--for'); Values = @('text'); Help = 'Pass when TARGET is ready: HOST:PORT, a list of those, dns:NAME, or a URL of http, postgres, mysql, redis, redis+cluster, redis+sentinel, mongodb, amqp, grpc, smtp, ssh, nats, memcached, unix or file, or libpq''s ''host=db dbname=app''' }
        @{ Names = @('--http'); Values = @('text'); Help = 'Pass when the reply is 2xx' }
        @{ Names = @('--http-status'); Values = @('text'); Help = 'These statuses pass, instead of 2xx' }
        @{ Names = @('--http-body'); Values = @('text'); Help = 'A line of the body''s first 16 MiB must match too' }
        @{ Names = @('--http-json'); Values = @('text'); Help = 'The body is JSON with VALUE at PATH, as in db.status=UP, or else anything but null or false' }
        @{ Names = @('--http-header'); Values = @('text'); Help = 'Send a header, written ''Name: value'', to the URL''s own origin only' }
        @{ Names = @('--http-method'); Values = @(',GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS'); Help = 'Use this method instead of GET' }
        @{ Names = @('--http-data'); Values = @('text'); Help = 'Send TEXT, or with @FILE that file, as the body' }
        @{ Names = @('--ca-cert'); Values = @('file'); Help = 'Trust the certificates in this PEM file, instead of the system''s' }
        @{ Names = @('--insecure'); Values = @(); Help = 'Accept any certificate' }
        @{ Names = @('--client-cert'); Values = @('file'); Help = 'Show the server the certificate in this PEM file' }
        @{ Names = @('--client-key'); Values = @('file'); Help = 'The key of --client-cert, if it is not in that file' }
        @{ Names = @('--invert'); Values = @(); Help = 'A check passes when it would fail, though never when it could not be made' }
        @{ Names = @('--non-empty'); Values = @(); Help = 'Files must hold at least one byte' }
        @{ Names = @('--fresh'); Values = @(); Help = 'Files must be created or changed, and log lines written, after smartdelay started' }
        @{ Names = @('--closed'); Values = @(); Help = 'No process may have the files open for writing' }
        @{ Names = @('--newer'); Values = @('file'); Help = 'Files must have been modified later than FILE, unless that is missing' }
        @{ Names = @('--match-count'); Values = @('text'); Help = '--says and --log need N matching lines' }
        @{ Names = @('--query'); Values = @('text'); Help = 'Ask the group''s servers' }
        @{ Names = @('--next'); Values = @(); Help = 'Begin a new group of checks, with its own options for services, --invert, --non-empty, --fresh, --closed, --newer, --match-count, --query, and HTTP, TCP and TLS options' }
        @{ Names = @('--fail-if'); Values = @(); Help = 'Begin a group whose checks, if they all pass, end the wait with status 1' }
        @{ Names = @('--start'); Values = @('script'); Help = 'Start SCRIPT in /bin/sh (on Windows, cmd.exe) once the checks of earlier groups have passed, and stop it, with all that it started, after COMMAND' }
        @{ Names = @('--reuse'); Values = @(); Help = 'If the group''s servers answer already, use them and start nothing' }
        @{ Names = @('--teardown'); Values = @('script'); Help = 'Run SCRIPT before the group''s services are stopped' }
        @{ Names = @('--signal'); Values = @(',HUP,INT,QUIT,TERM,KILL,USR1,USR2'); Help = 'Stop the group''s services and command with SIG' }
        @{ Names = @('--any'); Values = @(); Help = 'One passing check is enough' }
        @{ Names = @('--stable'); Values = @('text'); Help = 'The checks must keep passing for DUR, and files keep their size and modification time' }
        @{ Names = @('-F', '--literal'); Values = @(); Help = 'Every REGEX is plain text' }
        @{ Names = @('--detach'); Values = @(); Help = 'With --start and --name, in place of COMMAND: exit once the checks pass, and leave the services running, with their output in NAME.log' }
        @{ Names = @('--supervise'); Values = @(); Help = 'Run COMMAND once, and stop all that is detached below it, however it ends' }
        @{ Names = @('--on-crash'); Values = @(',fail,warn'); Help = 'When a service crashes once it is ready, fail stops COMMAND and exits 1' }
        @{ Names = @('--no-watch'); Values = @(); Help = 'Look only when the schedule says: no file events, and no fast polling of a local port' }
        @{ Names = @('--wake-on'); Values = @('file'); Help = 'Cut a delay short, though not below --delay, when PATH or an entry of it changes' }
        @{ Names = @('-t', '--timeout'); Values = @('text'); Help = 'Limit the run, except a COMMAND after the checks, stopping a command if need be' }
        @{ Names = @('-n', '--max-attempts'); Values = @(',unlimited'); Help = 'Limit the attempts, the first included: 1 or more, or unlimited' }
        @{ Names = @('--retry-for'); Values = @('text'); Help = 'Begin no attempt after DUR, but stop none' }
        @{ Names = @('-T', '--attempt-timeout'); Values = @('text'); Help = 'Limit one attempt, which then counts as failed' }
        @{ Names = @('--stall'); Values = @('text'); Help = 'Stop an attempt that has written nothing for DUR, which then counts as timed out' }
        @{ Names = @('-k', '--kill-after'); Values = @('text'); Help = 'The time from TERM to KILL when a command or service is stopped' }
        @{ Names = @('--while-pid'); Values = @('text'); Help = 'Give up, after one last look, when that process has ended' }
        @{ Names = @('--triage'); Values = @(); Help = 'Read why an attempt failed: stop at once on a 404 or a typo, and outlast an outage' }
        @{ Names = @('--success-on'); Values = @('text'); Help = 'These statuses succeed, instead of 0' }
        @{ Names = @('--expect'); Values = @('text'); Help = 'Success also needs a matching line on stdout or stderr' }
        @{ Names = @('--fail-match'); Values = @('text'); Help = 'An attempt with a matching line on stdout or stderr has failed, even with status 0' }
        @{ Names = @('--retry-on'); Values = @('text'); Help = 'Retry only these statuses, a --retry-match or a timeout' }
        @{ Names = @('--retry-match'); Values = @('text'); Help = 'Retry only a failure with a matching line, a --retry-on status or a timeout' }
        @{ Names = @('--stop-on'); Values = @('text'); Help = 'Never retry these statuses' }
        @{ Names = @('--stop-match'); Values = @('text'); Help = 'Never retry a failure whose stdout or stderr has a matching line' }
        @{ Names = @('--retry-after-match'); Values = @('text'); Help = 'Wait at least as long as the first group of its last match in a failed attempt''s output says' }
        @{ Names = @('--on-retry'); Values = @('script'); Help = 'Run SCRIPT between a failed attempt and the next' }
        @{ Names = @('-s', '--schedule'); Values = @(',fibonacci,adaptive,exponential,linear,fixed'); Help = 'How the delays go on' }
        @{ Names = @('-d', '--delay'); Values = @('text'); Help = 'The delay that a schedule starts from' }
        @{ Names = @('--min-delay'); Values = @('text'); Help = 'The shortest delay' }
        @{ Names = @('--max-delay'); Values = @('text'); Help = 'The longest delay' }
        @{ Names = @('--jitter'); Values = @('text'); Help = 'Shorten each delay at random by up to this share, from 0 to 1' }
        @{ Names = @('--seed'); Values = @('text'); Help = 'Repeat the random draws of a run' }
        @{ Names = @('--fib-start'); Values = @(',random'); Help = 'Fibonacci: begin with the multiples K+1 and K+2' }
        @{ Names = @('--factor'); Values = @('text'); Help = 'Exponential: multiply by F each time' }
        @{ Names = @('--adapt'); Values = @(',binary,step,hybrid,rate'); Help = 'Adaptive: binary halves or doubles the delay; step moves it by --step; hybrid takes a step when it changes direction; rate, for a worker, calculates it from the rate of work' }
        @{ Names = @('--step'); Values = @('text'); Help = 'Adaptive: the size of a step' }
        @{ Names = @('--progress'); Values = @('text'); Help = 'Adaptive: matching output that this run has not seen before is progress, and shortens the delay' }
        @{ Names = @('--learn'); Values = @('file'); Help = 'Adaptive: keep in FILE when runs became ready, and spend the attempts around that time' }
        @{ Names = @('--backpressure'); Values = @(); Help = 'Rest at least 6 times as long as the slowest recent attempt took, up to a quarter of -t, so that a crowd of waiters spares a slow server' }
        @{ Names = @('--share'); Values = @('file'); Help = 'Take turns with the other runs that name FILE: while their attempts fail, all find one pace' }
        @{ Names = @('--plan'); Values = @(); Help = 'Print the delays and run nothing' }
        @{ Names = @('--worker'); Values = @(); Help = 'Run the command again at once while it finds work, and sleep when it finds none' }
        @{ Names = @('--idle-on'); Values = @('text'); Help = 'These statuses mean that there was nothing to do' }
        @{ Names = @('--work-count'); Values = @('text'); Help = 'A run''s work is the sum of the numbers that the first group captures' }
        @{ Names = @('--target'); Values = @('text'); Help = 'Hold the delay while a round''s work is in this range' }
        @{ Names = @('--idle-exit'); Values = @('text'); Help = 'End after DUR with no work' }
        @{ Names = @('--drain'); Values = @('text'); Help = 'On TERM, start no more jobs, let the running one finish for up to DUR, and exit 0 if it did' }
        @{ Names = @('--stdin'); Values = @(',auto,replay,inherit'); Help = 'auto gives every attempt the same input and takes no more than was read; replay may read ahead; inherit leaves stdin alone' }
        @{ Names = @('--output'); Values = @(',live,clean,last'); Help = 'live shows all output as it comes; clean sends that of failed attempts to stderr; last shows the final attempt''s only' }
        @{ Names = @('-q', '--quiet'); Values = @(); Help = 'Say nothing but smartdelay''s own errors and warnings' }
        @{ Names = @('-v', '--verbose'); Values = @(); Help = 'Log every attempt, and end with a timeline' }
        @{ Names = @('--name'); Values = @('text'); Help = 'Begin each line with smartdelay[NAME]:, and put NAME in the report and the journal' }
        @{ Names = @('--report'); Values = @('file'); Help = 'Also write the report to FILE as JSON' }
        @{ Names = @('--journal'); Values = @('file'); Help = 'Add the report, less its history, to FILE as one line' }
        @{ Names = @('--summarize'); Values = @('file'); Help = 'Print where the time went in a journal, as a Markdown table, and run nothing' }
        @{ Names = @('--stop'); Values = @('services'); Help = 'Stop these detached services, or all, newest first' }
        @{ Names = @('--status'); Values = @('services'); Help = 'Print a table of these detached services, or all' }
        @{ Names = @('--logs'); Values = @('services'); Help = 'Print the logs of these detached services, or all, and follow them until all have ended' }
        @{ Names = @('--free-port'); Values = @(); Help = 'Print a port that is free on loopback, and that no other call is given for a minute' }
        @{ Names = @('-h'); Values = @(',retry,files,servers,services,schedules,worker,reports'); Help = 'Print a summary' }
        @{ Names = @('--help'); Values = @(',retry,files,servers,services,schedules,worker,reports'); Help = 'Print the whole help' }
        @{ Names = @('-V', '--version'); Values = @(); Help = 'Print the version' }
        @{ Names = @('--completions'); Values = @(',bash,zsh,fish,powershell'); Help = 'Print the completion script for a shell' }
        @{ Names = @('--man'); Values = @(); Help = 'Print the man page' }
        # END of the table
    )

    function Get-ValuesOf([string] $name) {
        if ($name -eq '--') { return 'command' }
        $options | Where-Object { $_.Names -ccontains $name } | ForEach-Object { $_.Values }
    }

    # The values that must follow a word, which is an option or several letters.
    function Get-ValuesAfter([string] $word) {
        if ($word.StartsWith('--')) {
            [string[]] $parts = $word -split '=', 2
            return Get-ValuesOf $parts[0] | Select-Object -Skip ($parts.Count - 1)
        }
        for ([int] $index = 1; $index -lt $word.Length; $index++) {
            [string[]] $values = @(Get-ValuesOf "-$($word[$index])")
            if ($values) {
                return $values | Select-Object -Skip ([int]($index + 1 -lt $word.Length))
            }
        }
    }

    function Select-Match([string[]] $candidates, [string] $kind = 'ParameterValue', [string] $help) {
        foreach ($candidate in $candidates) {
            if ($candidate.StartsWith($current, [StringComparison]::Ordinal)) {
                [string] $tip = if ($help) { $help } else { $candidate }
                [System.Management.Automation.CompletionResult]::new("$lead$candidate", $candidate, $kind, $tip)
            }
        }
    }

    # What PowerShell would offer at the end of a line that held only this.
    function Get-Completion([string] $text) {
        [System.Management.Automation.CommandCompletion]::CompleteInput($text, $text.Length, $null).CompletionMatches
    }

    [string[]] $awaited = @()
    foreach ($element in $line.CommandElements | Select-Object -Skip 1) {
        if ($element.Extent.EndOffset -ge $cursor) { break }
        [string] $word = $element.Extent.Text
        if ("$awaited" -eq 'command' -and $word -eq '--') {
            continue
        } elseif ("$awaited" -in '', 'services' -and $word -like '-?*') {
            $awaited = @(Get-ValuesAfter $word)
        } elseif ("$awaited" -in '', 'command') {
            [int] $start = $line.Extent.StartOffset
            # The line has lost the spaces before the cursor.
            [string] $typed = $line.Extent.Text.PadRight($cursor - $start).Substring(0, $cursor - $start)
            return Get-Completion "& $($typed.Substring($element.Extent.StartOffset - $start))"
        } elseif ("$awaited" -ne 'services') {
            $awaited = @($awaited | Select-Object -Skip 1)
        }
    }

    [string] $lead = ''
    if ("$awaited" -in '', 'services' -and $current.StartsWith('-')) {
        $awaited = @('options')
        if ($current -match '^(--[^=]+)=(.*)') {
            $lead = "$($Matches[1])="
            $current = $Matches[2]
            $awaited = @(Get-ValuesOf $Matches[1]) + 'text'
        }
    }

    [string] $value = $awaited | Select-Object -First 1
    if ($value -eq 'file') { return }
    [object[]] $found = switch -Regex ($value) {
        '^options$' { $options | ForEach-Object { Select-Match $_.Names ParameterName $_.Help } }
        '^,' { Select-Match $value.Substring(1).Split(',') }
        '^(|command|script)$' { if (-not $lead) { Get-Completion "& $current" } }
        '^services$' {
            [string] $folder = if ($env:SMARTDELAY_DIR) { $env:SMARTDELAY_DIR } else { '.smartdelay' }
            Get-ChildItem -LiteralPath $folder -Filter *.log -ErrorAction Ignore |
                Where-Object BaseName -Match '^[\w.-]+$' |
                ForEach-Object { Select-Match $_.BaseName }
        }
    }
    # The word as it stands keeps PowerShell from offering files. It may not be empty.
    if ($found) { $found } else { "$lead$current".PadRight(1) }
}
