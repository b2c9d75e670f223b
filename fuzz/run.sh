#!/usr/bin/env bash
# Runs a target for some seconds, 300 unless told, and lists the inputs that it failed on.
set -euo pipefail
cd "$(dirname "$0")/.."
readonly target=${1:?name a target} seconds=${2:-300}

# So that the dependencies are those that the product is built with.
cp --update Cargo.lock fuzz/
cargo fuzz build --dev --sanitizer none "$target"

TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

# Inputs hold pids and build ids, so the target gets no other processes and no network.
# With no sanitizer, only the cap notices a huge allocation that is never touched.
unshare --map-root-user --net --pid --mount-proc --kill-child \
    prlimit --as=$((4 << 30)) --core=0 cargo fuzz run --dev --sanitizer none "$target" -- \
    -max_total_time="$seconds" -timeout=5 -rss_limit_mb=1024 -close_fd_mask=3 \
    -dict=fuzz/extremes.dict -fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1
! find "fuzz/artifacts/$target" -type f ! -name 'slow-*' | grep .
