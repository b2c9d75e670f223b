# shellcheck shell=sh
# Packages: redis-server redis-tools

run() {
    redis-server --bind 127.0.0.1 --dir "$HOME" --io-threads 2 >/dev/null &
    await redis-cli ping
    gate
    redis-benchmark -c 4 -n 2000 -t incr,lpush >/dev/null
    redis-cli get counter:__rand_int__
    redis-cli eval 'return {pcall(error, "x") or 7, redis.call("llen", "mylist")}' 0
    redis-cli bgsave
    await test -e "$HOME/dump.rdb"
    redis-cli shutdown nosave
    wait $!
}
