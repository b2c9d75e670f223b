# shellcheck shell=sh
# Packages: golang-go gcc libc6-dev
# Goroutines that call C, which calls back, and a child.

setup() {
    go vet "$PROGRAMS/callback.go"
    go build "$PROGRAMS/callback.go"
}

run() {
    "$BUILT/callback"
    "$BUILT/callback" again
}
