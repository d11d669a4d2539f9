#!/usr/bin/env bash
# Runs a command, and ends all that it started when it ends or is told to. Neither make nor cargo passes a signal on.
set -u

# With job control, the command gets a process group of its own.
set -m
"$@" </dev/null &
group=$!
set +m

finish() {
    trap '' HUP INT TERM
    kill -TERM -- "-$group" 2>/dev/null
    for _ in {1..50}; do
        kill -0 -- "-$group" 2>/dev/null || return
        sleep 0.1
    done
    kill -KILL -- "-$group" 2>/dev/null
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
wait "$group"
