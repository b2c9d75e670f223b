# shellcheck shell=sh
# Packages: nginx curl
# Serves HTTP from two workers, which give up root, and then replaces them.

run() {
    nginx -p "$HOME" -e stderr -c "$PROGRAMS/nginx.conf" &
    await curl -sf localhost:8080
    gate
    curl -sf 'localhost:8080/before[1-50]'
    kill -HUP $!
    curl -sf --retry 3 --retry-all-errors 'localhost:8080/after[1-50]'
    kill -QUIT $!
    wait $!
}
