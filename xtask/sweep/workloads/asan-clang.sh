# shellcheck shell=sh
# Packages: clang libclang-rt-dev

setup() {
    clang -g -O1 -pthread -fsanitize=address "$PROGRAMS/threads.c" -o threads
}

run() {
    "$BUILT/threads"
    "$BUILT/threads" ungated
    # It still finds what it is there for.
    "$BUILT/threads" overflow 2>&1 | grep -c 'ERROR: AddressSanitizer: heap-buffer-overflow'
}
