#!/bin/sh
# Usage: await_cpu.sh PID MILLISECONDS
# Returns once that process has used so much more CPU time.
set -eu

used() {
    sed 's/.*) //' "/proc/$1/stat" | awk -v hertz="$(getconf CLK_TCK)" '{ print int(($12 + $13) * 1000 / hertz) }'
}

end=$(($(used "$1") + $2))
while [ "$(used "$1")" -lt "$end" ]; do
    sleep 0.05
done
