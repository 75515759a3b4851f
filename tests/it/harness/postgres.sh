#!/usr/bin/env bash
# Runs PostgreSQL until standard input closes, then removes all that it made.
# Usage: postgres.sh [SERVER_ARGUMENT...]
#
# It prints its folder, which holds the socket. Then it reads one order on each line, and answers
# each with a line: `start`, or the name of the signal with which to stop the server.
set -euo pipefail

folder=$(mktemp -d /tmp/vornik-pg-XXXXXX)
cd "$folder"
# PostgreSQL refuses root, and another account may be unable to read root's cache.
not_root=()
[[ $EUID -ne 0 ]] || not_root=(unshare --map-user=65534 --map-group=65534)

server=
stop() {
    [[ -n $server ]] || return 0
    kill "-$1" "$server" || true
    wait "$server" || true
    server=
}
trap 'stop QUIT; rm -rf "$folder"' EXIT

"${not_root[@]}" initdb --pgdata=data --username=postgres --encoding=UTF8 --locale=C \
    --auth-local=trust --auth-host=scram-sha-256 --no-sync >log
echo "$folder"

while read -r order; do
    if [[ $order == start ]]; then
        "${not_root[@]}" postgres -D data -k "$folder" -c listen_addresses= -c fsync=off \
            -c max_connections=300 -c shared_buffers=64MB -c max_wal_size=256MB "$@" >>log 2>&1 </dev/null &
        server=$!
        until grep -qs '^ready' data/postmaster.pid; do
            kill -0 "$server" || { cat log >&2 && exit 1; }
            sleep 0.02
        done
    else
        stop "$order"
    fi
    echo "done"
done
