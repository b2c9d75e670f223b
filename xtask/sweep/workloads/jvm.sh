# shellcheck shell=sh
# Packages: default-jdk-headless
# Serves HTTP, and then uses the JIT, threads, the collector, a stack overflow and a child.

setup() {
    javac -Xlint:all -Werror -d . "$PROGRAMS/Server.java"
}

run() {
    exec java -Xmx128m -cp "$BUILT" Server
}
