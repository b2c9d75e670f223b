# shellcheck shell=sh
# Packages: nodejs
# Serves HTTP, and then uses the JIT, worker threads, the thread pool and a child.

run() {
    exec node "$PROGRAMS/server.mjs"
}
