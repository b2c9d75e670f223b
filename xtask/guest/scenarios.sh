#!/bin/bash
# Usage: scenarios.sh EXECUTABLE TEST_ARG...
# Runs each chosen test in a process of its own, so that one that hangs costs no other its result.
set -euo pipefail
readonly executable=$1 limit=300
shift

mapfile -t tests < <("$executable" --list --format terse "$@" | sed -n 's/: test$//p')
if [[ ${1:-} == --exact ]]; then
    for name in "${@:2}"; do
        if [[ $name != -* && " ${tests[*]} " != *" $name "* ]]; then
            echo "error: no test is named $name" >&2
            exit 2
        fi
    done
fi
if ((${#tests[@]} == 0)); then
    echo "error: no test matches: $*" >&2
    exit 2
fi

echo "running ${#tests[@]} tests on Linux $(uname -rm)"
failed=()
for name in "${tests[@]}"; do
    printf 'test %s ... ' "$name"
    start=$SECONDS status=0
    timeout --kill-after=5 "$limit" "$executable" --include-ignored --nocapture --exact "$name" \
        >/run/test.log 2>&1 || status=$?
    case $status in
    0) verdict=ok ;;
    124) verdict=HUNG ;;
    *) verdict=FAILED ;;
    esac
    echo "$verdict ($((SECONDS - start)) s)"
    ((status == 0)) || failed+=("$name")
    if ((status != 0)) || [[ " $* " == *" --nocapture "* ]]; then
        cat /run/test.log
    fi
    # A process that the test left behind must not write in the next one's log.
    rm /run/test.log
done

echo "$TRACEWRIGHT_GUEST: $((${#tests[@]} - ${#failed[@]})) passed, ${#failed[@]} failed, in $SECONDS s"
if ((${#failed[@]})); then
    printf '    %s\n' "${failed[@]}"
    exit 1
fi
