# shellcheck shell=sh
# Packages: bash
# Jobs, traps, substitutions, and children with an environment of their own.

run() {
    # shellcheck disable=SC2016
    exec bash -c '
        trap "echo caught" USR1
        gate() { : >"$READY"; read -r _; }
        gate
        kill -USR1 $$
        (exit 3) &
        wait $!
        echo "status $?"
        diff <(seq 5) <(seq 5 | sort)
        coproc cat
        echo echoed >&"${COPROC[1]}"
        head -n 1 <&"${COPROC[0]}"
        env -i A=1 printenv A
        yes | head -n 2
        echo "${PIPESTATUS[@]}"
        exec wc -c /etc/hosts'
}
