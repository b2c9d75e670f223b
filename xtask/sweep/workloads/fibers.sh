# shellcheck shell=sh
# Packages: gcc libc6-dev
# Stacks of a few KiB, for fibers and for a signal's handler.

setup() {
    gcc -O2 "$PROGRAMS/fibers.c" -o fibers
}

run() {
    exec "$BUILT/fibers"
}
