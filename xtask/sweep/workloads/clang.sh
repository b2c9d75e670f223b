# shellcheck shell=sh
# Packages: clang lld

run() {
    gate
    clang++ -O1 -fuse-ld=lld "$PROGRAMS/exceptions.cpp" -o exceptions
    ./exceptions
}
