# shellcheck shell=sh
# Packages: git

run() {
    export GIT_AUTHOR_DATE='@1000000000 +0000' GIT_COMMITTER_DATE='@1000000000 +0000'
    cd "$HOME" || exit
    git config --global user.name Sweep
    git config --global user.email sweep@localhost
    git init -q -b main first
    gate
    for round in 1 2 3; do
        seq "$round" 9000 | split -l 300 - first/part-
        git -C first add .
        git -C first commit -qm "Round $round"
    done
    git -C first gc -q
    git clone -q "file://$HOME/first" second
    git -C second log --stat
    git -C second grep --threads 2 -c 77
}
