#!/bin/sh
# Usage: spool-worker.sh SPOOL HANDLER [ARGUMENT...]
#
# Runs HANDLER on each file that appears in SPOOL/new, and then moves the file to SPOOL/done, or to
# SPOOL/failed if HANDLER failed. If the worker is stopped first, the file goes back to SPOOL/new.
# Several workers can share a spool. A producer writes its file elsewhere on the same file system
# and moves it in, so that no worker sees half of it.
set -eu
spool=$1
shift
mkdir -p "$spool/new" "$spool/claimed" "$spool/done" "$spool/failed"

# One run handles one item. 0 asks for another run at once, 3 is idle, and 1 makes the worker back off.
# shellcheck disable=SC2016 # The shell of each run expands it.
one_item='
    spool=$0
    # The handler gets the signal too. This shell outlives it, to put the item where it belongs.
    stopped=
    trap "stopped=yes" HUP INT QUIT TERM
    for item in "$spool"/new/*; do
        claimed=$spool/claimed/${item##*/}
        # A rename succeeds for just one worker. No signal may hide that it did.
        (trap "" HUP INT QUIT TERM; exec mv "$item" "$claimed" 2>/dev/null) || continue
        if [ -z "$stopped" ] && "$@" "$claimed"; then
            folder=done status=0
        elif [ "$stopped" ]; then
            folder=new status=1
        else
            folder=failed status=1
        fi
        trap "" HUP INT QUIT TERM
        mv "$claimed" "$spool/$folder/" || exit 1
        exit $status
    done
    exit 3'
exec smartdelay --worker --idle-on 3 --wake-on "$spool/new" sh -c "$one_item" "$spool" "$@"
