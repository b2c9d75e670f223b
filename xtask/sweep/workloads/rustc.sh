# shellcheck shell=sh
# Packages: rustc gcc

run() {
    gate
    rustc --edition 2021 -O -C prefer-dynamic -C rpath "$PROGRAMS/panics.rs"
    ./panics
}
