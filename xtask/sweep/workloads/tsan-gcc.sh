# shellcheck shell=sh
# Packages: gcc libc6-dev

setup() {
    gcc -g -O1 -pthread -fsanitize=thread "$PROGRAMS/threads.c" -o threads
}

run() {
    "$BUILT/threads"
    "$BUILT/threads" ungated
    # It still finds what it is there for.
    "$BUILT/threads" race 2>&1 | grep -c 'SUMMARY: ThreadSanitizer: data race'
}
