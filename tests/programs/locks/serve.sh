#!/bin/sh
# serve.sh ROUNDS [RECORDER...]: runs memcached on loopback under ./client, and then ends it.
set -e
rounds=$1
shift
rm -f ports
MEMCACHED_PORT_FILENAME=$PWD/ports "$@" memcached -u "$(id -un)" -t 4 -l 127.0.0.1 -p -1 -U 0 &
server=$!
trap 'kill $server' EXIT
until [ -s ports ]; do
    kill -0 $server
    sleep 0.02
done
echo "requests a second: $(./client "$(sed -n 's/TCP INET: //p' ports)" 8 "$rounds")"
trap - EXIT
kill $server
wait $server
