# shellcheck shell=sh
# Packages: strace

run() {
    gate
    strace -f -qq -e trace=mkdir -e signal=none -o "$HOME/log" sh -c 'mkdir a; mkdir b'
    grep -o 'mkdir("[ab]".*' "$HOME/log"
}
