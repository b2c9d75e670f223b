# shellcheck shell=sh
# Packages: memcached socat

ask() {
    printf '%s\r\n' "$@" quit | socat -t 60 - TCP:localhost:11211,shut-none
}

run() {
    memcached -l 127.0.0.1 -u nobody -t 3 >/dev/null &
    await ask version
    gate
    ask 'set n 0 0 1' 1 'incr n 41' 'get n'
    kill $!
    wait $!
}
