#!/usr/bin/env bash
# Runs SeaweedFS on loopback until standard input closes, then removes all that it made.
# Usage: WEED=PROGRAM seaweedfs.sh KEY_ID SECRET FIRST_OF_8_PORTS
set -euo pipefail

port=$3
folder=$(mktemp -d /tmp/vornik-s3-XXXXXX)
cd "$folder"
cat >s3.json <<JSON
{"identities": [{"name": "tests", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "$1", "secretKey": "$2"}]}]}
JSON

"$WEED" server -dir="$folder" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=100 -volume.minFreeSpace=100MiB \
    -s3 -s3.config=s3.json -s3.port.iceberg=0 \
    -s3.localSocket="$folder/s3.sock" -filer.localSocket="$folder/filer.sock" \
    -s3.port="$port" -filer.port=$((port + 1)) -master.port=$((port + 2)) -volume.port=$((port + 3)) \
    -s3.port.grpc=$((port + 4)) -filer.port.grpc=$((port + 5)) \
    -master.port.grpc=$((port + 6)) -volume.port.grpc=$((port + 7)) >log 2>&1 </dev/null &
server=$!

clear_up() {
    kill -KILL "$server" || cat log >&2
    wait "$server" 2>/dev/null || true
    rm -rf "$folder" "/tmp/seaweedfs-s3-grpc-$((port + 4)).sock" "/tmp/seaweedfs-filer-grpc-$((port + 5)).sock" \
        "/tmp/seaweedfs-master-grpc-$((port + 6)).sock" "/tmp/seaweedfs-volume-grpc-$((port + 7)).sock"
}
trap clear_up EXIT
read -r || true
