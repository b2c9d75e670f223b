# shellcheck shell=sh
# Packages: gcc libc6-dev

setup() {
    gcc -g -O1 -pthread -fsanitize=undefined "$PROGRAMS/threads.c" -o threads
}

run() {
    "$BUILT/threads"
    "$BUILT/threads" ungated
    # It still finds what it is there for.
    "$BUILT/threads" wrap 2>&1 | grep -c 'signed integer overflow'
}
