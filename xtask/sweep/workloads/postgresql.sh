# shellcheck shell=sh
# Packages: postgresql

# The server refuses to run as root.
as_nobody() {
    setpriv --reuid nobody --regid nogroup --keep-groups "$@"
}

setup() {
    as_nobody /usr/lib/postgresql/*/bin/initdb -A trust --no-sync --wal-segsize 1 -D /tmp/data >/dev/null
    cp -R /tmp/data .
    chmod -R a+rX data
}

run() {
    PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
    export PGHOST=localhost PGUSER=nobody PGDATABASE=postgres
    as_nobody cp -R "$BUILT/data" /tmp/data
    chmod 700 /tmp/data
    as_nobody postgres -D /tmp/data -k /tmp -c jit=off -c log_min_messages=panic &
    await pg_isready
    gate
    pgbench -qi 2>/dev/null
    pgbench -n -c 3 -t 50 | grep processed
    psql -At -c 'set min_parallel_table_scan_size = 0; set parallel_setup_cost = 0' \
        -c 'select count(*), sum(aid) from pgbench_accounts'
    kill -INT "$(head -n 1 /tmp/data/postmaster.pid)"
    wait $!
}
