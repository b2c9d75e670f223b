# shellcheck shell=sh
# Packages: valgrind gcc libc6-dev

setup() {
    gcc -g -O1 -pthread "$PROGRAMS/threads.c" -o threads
}

run() {
    valgrind -q --error-exitcode=9 "$BUILT/threads"
    valgrind -q --tool=helgrind --error-exitcode=9 "$BUILT/threads" ungated
    valgrind -q "$BUILT/threads" overflow 2>&1 | grep -c 'Invalid write'
}
