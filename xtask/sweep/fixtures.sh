# shellcheck shell=sh
# The files that each line of commands.txt finds in its folder.

setup() {
    seq 20000 | awk '{ print ($1 * 7919) % 10007, "word" $1 % 97, "\tof", $1 }' >text
    seq 100 >numbers
    sort numbers >sorted
    sed 's/5/five/' numbers >changed
    diff -u numbers changed >change.diff || :
    printf 'b a\nc b\n' >pairs
    printf '{"a": [1, 2, {"b": "c"}]}\n' >data.json
    printf '<a><b n="1">x</b><b n="2">y</b></a>\n' >data.xml
    printf 'P3 2 2 255  255 0 0  0 255 0  0 0 255  9 9 9\n' >image.ppm
    printf '.TH A 1\n.SH NAME\na \\- b\n' >page.1
    printf 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\nmsgid "a"\nmsgstr "b"\n' >words.po
    mkdir -p tree/deep empty
    cp numbers tree/deep
    ln -s numbers link
    tar -cf tree.tar tree
    for packer in gzip:gz xz:xz bzip2:bz2 zstd:zst lz4:lz4; do
        # The short sweep has only some of them.
        if command -v "${packer%:*}" >/dev/null; then
            "${packer%:*}" -c text >"packed.${packer#*:}"
        fi
    done
    if command -v gcc >/dev/null; then
        printf '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n' >hello.c
        gcc -g -c hello.c
        gcc -S hello.c
        gcc hello.o -o hello
        ar rc hello.a hello.o
        zip -qr tree.zip tree
        cjpeg image.ppm >image.jpg
        msgfmt words.po -o words.mo
    fi
}
