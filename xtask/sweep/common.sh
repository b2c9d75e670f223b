# shellcheck shell=sh
# What each workload's script can use. Such a script has:
#
#   a line "# Packages: ...", with the Debian packages that it needs;
#   a line "# Serves ...", if it answers each request to port 8080 with its path;
#   a line "# Starts unseen: ...", with any programs whose start no hook can see;
#   `setup`, if it needs one, which runs once as root, and fills /tmp/built;
#   `run`, which has to do the same each time, and which stops once at the gate.

export PROGRAMS=/tmp/kit/programs
export BUILT=/tmp/built
export READY=/tmp/trial/ready

setup() {
    :
}

# A recorder attaches while the workload waits here. The programs that run for long do this by
# themselves, so that they are entered when they are in full swing.
gate() {
    : >"$READY"
    read -r _ || :
}

# Polls until a command succeeds.
await() {
    # It always sleeps first, so that the same programs run each time.
    until sleep 0.02 && "$@" >/dev/null 2>&1; do
        :
    done
}
