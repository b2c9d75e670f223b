# shellcheck shell=sh
# Packages: gcc-multilib musl-tools
# Programs that the agent cannot enter, or not as it does others: 32-bit, static and musl's.
# Starts unseen: musl

setup() {
    gcc -O2 -pthread -m32 "$PROGRAMS/threads.c" -o narrow
    gcc -O2 -pthread -static "$PROGRAMS/threads.c" -o static
    musl-gcc -O2 -pthread "$PROGRAMS/threads.c" -o musl
}

run() {
    "$BUILT/narrow"
    for program in narrow static musl; do
        "$BUILT/$program" ungated
    done
}
