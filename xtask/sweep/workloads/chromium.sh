# shellcheck shell=sh
# Packages: chromium-headless-shell

run() {
    # Its own sandbox, with namespaces and seccomp, is only for an ordinary user.
    if [ "$(id -u)" = 0 ]; then
        set -- --no-sandbox
    fi
    gate
    chromium-headless-shell "$@" --disable-gpu --user-data-dir="$HOME/profile" --dump-dom \
        'data:text/html,<script>n = 0; for (i = 0; i < 3e6; i++) n += i % 7; document.write(n)</script>' \
        2>/dev/null
}
