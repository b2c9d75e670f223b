# shellcheck shell=sh
# Packages: make gcc libc6-dev

run() {
    cp "$PROGRAMS/threads.c" "$PROGRAMS/fibers.c" "$PROGRAMS/gate.h" .
    gate
    make -s -j 2 CFLAGS='-O2 -pthread' threads fibers
    ./threads ungated
    ./fibers ungated
}
