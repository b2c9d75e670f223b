# shellcheck shell=sh
# Packages: gdb gcc libc6-dev

setup() {
    gcc -g -pthread "$PROGRAMS/threads.c" -o threads
}

run() {
    gate
    gdb -batch -nx -ex 'set print thread-events off' -ex 'break report' -ex run -ex 'print total' \
        -ex 'print twice(21)' -ex next -ex continue --args "$BUILT/threads" ungated >"$HOME/log"
    grep -E '^\$|^total' "$HOME/log"
    grep -c 'exited normally' "$HOME/log"
}
