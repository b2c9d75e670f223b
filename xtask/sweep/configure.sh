# shellcheck shell=sh
# Does inside an unpacked Debian what its packages' own scripts would have.

# Makes a link, if its target has been unpacked.
link() {
    if [ -e "$1" ]; then
        ln -sfn "$1" "$2"
    fi
}

link /usr/lib32/ld-linux.so.2 /usr/lib/ld-linux.so.2
link /usr/bin/gcc /usr/bin/cc
link /usr/bin/g++ /usr/bin/c++
link /usr/bin/which.debianutils /usr/bin/which
for library in /usr/lib/*/blas/*.so.3 /usr/lib/*/lapack/*.so.3; do
    link "$library" "${library%/*/*}/${library##*/}"
done
for program in /usr/lib/jvm/default-java/bin/*; do
    link "$program" "/usr/bin/${program##*/}"
done
echo '127.0.0.1 localhost' >/etc/hosts
ldconfig
if command -v python3 >/dev/null; then
    python3 -m compileall -qq -j 0 -x /tests/ /usr/lib/python3* || :
fi
