# shellcheck shell=sh
# Packages: python3 python3-numpy

run() {
    exec python3 "$PROGRAMS/pools.py"
}
