# shellcheck shell=sh
# Packages: curl

# Tasks that end in every way, on both runtimes, and a web server that is running before the gate.
run() {
    "$BUILT/errands" server multi >"$HOME/port" &
    await test -s "$HOME/port"
    site=localhost:$(cat "$HOME/port")
    gate
    curl -sf -w '%{http_code}\n' "$site/stock?[1-50]" "$site/order"
    kill $!
    for runtime in current multi; do
        "$BUILT/errands" kinds $runtime 2>/dev/null
        "$BUILT/errands" many $runtime 20000
    done
    rm "$HOME/port"
}
