#!/usr/bin/env bash
# Makes each target's first inputs in fuzz/corpus, from the tests' programs and scripts.
# It needs what `cargo xtask test` installs, and `tracewright` on PATH.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
readonly root programs=$root/tests/programs corpus=$root/fuzz/corpus
readonly readings=38 # as in src/bench.rs
readonly small=(-O2 -g -shared -fPIC -nostdlib '-Wl,-z,noseparate-code,-z,max-page-size=4096,-z,norelro')

byte() { printf '%b' "\\x$(printf %02x "$1")"; }
mark() { printf '\xffCUT'; }
keep() { mkdir -p "$corpus/$1" && cat >"$corpus/$1/seed-$2"; }

# Keeps standard input once for each reading command.
keep_for_each_reading() {
    cat >input
    for ((choice = 0; choice < readings; choice++)); do
        { byte "$choice" && cat input; } | keep "$1" "$2-$choice"
    done
}

slice() { dd if="$1" iflag=skip_bytes,count_bytes skip="$2" count="$3" status=none; }

# A recording's chunks, as targets/recording.rs takes them.
unframe() {
    local at=12 stored
    while ((at < $(stat -c %s "$1"))); do
        stored=$(slice "$1" $((at + 4)) 4 | od -An -tu4)
        slice "$1" "$at" 1
        slice "$1" $((at + 12)) 16
        slice "$1" $((at + 36)) $((stored)) | zstd -dq
        mark
        ((at += 36 + stored))
    done
}

record() {
    tracewright record -q -o "$1.twr" "${@:2}" >/dev/null
    unframe "$1.twr" | keep_for_each_reading recording "$1"
}

build_programs() {
    tracewright header >tracewright.h
    gcc -O2 -g -I. -pthread "$programs/events/fields.c" -o fields
    gcc -O2 -g -pthread "$programs/locks/holder.c" -o holder
    gcc -O2 -g -pthread "$programs/cpu/shares.c" -o shares
    gcc -O2 -g -fwrapv -I"$programs/lttng" "$programs/lttng/kinds.c" -o kinds -llttng-ust{,-common} -ldl
    gcc "${small[@]}" -fwrapv -Wl,-soname,libdemo.so "$programs/calls/demo.c" -o libdemo.so
    echo 'long demo_b(long); int main(void) { demo_b(demo_b(1)); }' >brief.c
    gcc -O2 -g brief.c -L. -ldemo -Wl,-z,lazy,-rpath,"$PWD" -o brief
}

seed_recording() {
    record samples -F 20 ./shares
    record events -e 'all:kinds' --stacks ./fields
    record lttng -e 'all:*' --exclude all:large ./kinds
    record counts --count libdemo.so ./brief
    record calls --calls libdemo.so ./brief
    record arguments --calls libdemo.so --args ./brief
    record syscalls --syscalls --buffers --stacks ./brief
    record heap --heap ./fields
    record heap-samples --heap-every 1K ./fields
    record waits --locks --cpu -F 20 --off-cpu --duration 50ms ./holder mutex
    cargo build -q --release --locked --manifest-path "$programs/tasks/Cargo.toml" --target-dir tokio
    record tasks --tasks --calls errands::ask -F 20 tokio/release/errands asked multi
}

seed_ctf() {
    for name in events calls lttng; do
        tracewright export --format ctf -o "$name.ctf" "$name.twr" 2>/dev/null
        { cat "$name.ctf/metadata" && mark && head -c 4096 "$name.ctf/stream_0"; } |
            keep_for_each_reading ctf "$name"
    done
    # In namespaces of its own, this daemon meets no other, and ends with the shell.
    LTTNG_HOME=$PWD unshare --map-root-user --mount --pid --fork sh -ec '
        mount -t tmpfs private /var/run; mount -t tmpfs private /dev/shm
        lttng-sessiond --no-kernel --group=root --daemonize
        lttng create --output theirs; lttng enable-event -u "all:*"
        lttng add-context -u -t vpid -t vtid -t procname
        lttng start; taskset -c 0 ./kinds; lttng destroy' >/dev/null
    { cat theirs/ust/uid/*/*/metadata && mark && head -c 8192 theirs/ust/uid/*/*/channel0_0; } |
        keep_for_each_reading ctf theirs
    { sed 's/^/\x1e/' "$root/fuzz/ctf-2.jsonl" && mark && printf '\1\2ox\1\7\2\0\0'; } |
        keep_for_each_reading ctf second
}

seed_perf_data() {
    local perf=(perf record -q -N -e cpu-clock:u -F 10)
    "${perf[@]}" -o plain.data -g ./shares >/dev/null
    "${perf[@]}" -o dwarf.data --call-graph dwarf,128 --buildid-mmap --switch-events ./shares >/dev/null
    "${perf[@]}" -o compressed.data -z ./shares >/dev/null
    "${perf[@]}" -o - -e task-clock:u sh -c './shares >/dev/null' >pipe.data
    perf record -q -N -o group.data -e '{faults,cs}:S' -c 20 --all-cgroups --no-inherit true
    # perf mounts tracefs, and would leave it so.
    unshare --mount perf record -q -N -o - -e 'sched:sched_process_e*' -g true >tracepoints.data
    for name in plain dwarf compressed pipe group tracepoints; do
        keep_for_each_reading perf_data "$name" <"$name.data"
    done
}

seed_ld_profile() {
    LD_PROFILE=libdemo.so LD_PROFILE_OUTPUT=. ./brief
    # The rest is room for more calls.
    { head -c 5000 libdemo.so.profile && mark && cat libdemo.so; } | keep_for_each_reading ld_profile demo
}

# Standard input has an input on each line.
keep_lines() {
    local line count=0
    while IFS= read -r line; do
        count=$((count + 1))
        printf '%s' "$line" | keep "$1" "$count"
    done
}

# The tests' string literals that fit on a line.
literals() {
    grep -ohP 'r#"\K.*?(?="#)|(?<!#)"\K([^"\\]|\\.){4,}(?=")' "$@" | sed 's/\\"/"/g'
}

seed_texts() {
    literals "$root"/crates/script/language/tests/language/*.rs | grep probe | keep_lines script
    find /usr/share/systemtap/examples/{general,apps} -name '*.stp' -size -3k |
        while read -r script; do keep script "${script##*/}" <"$script"; done
    {
        literals "$root"/crates/inprocess/filter/tests/filter/{mistakes,verdicts}.rs \
            "$root"/crates/code/binary/src/{point,source_pattern,address_map}.rs "$root/crates/base/pattern/src/target.rs"
        printf 'a[1] == 2 || s == "IDLE"\xffCUTevent.INFO.p.e.i16s.a.enum_s.s.str.t\n'
        printf 'ffff0 T a [m]\xffCUT%s\n' _ZNSt6vectorIiSaIiEE9push_backERKi _RNvCs1234_7mycrate3foo
    } | LC_ALL=C keep_lines text
}

keep_binary() {
    keep debug_info "${1##*/}" <"$1"
    llvm-objcopy --strip-debug "$1" - | keep code "$1"
}

seed_binaries() {
    for source in values/{kinds,cloned}.c values/classes.cpp places/{lines,marks}.c \
        symbols/inlines.c calls/shapes.S header/shop.c; do
        gcc "${small[@]}" -I. "$programs/$source" -o "gcc-${source##*/}"
        keep_binary "gcc-${source##*/}"
    done
    clang "${small[@]}" -gdwarf-4 -gz "$programs/values/kinds.c" -o compressed
    clang "${small[@]}" -O0 "$programs/places/lines.c" -o unoptimised
    gcc -O2 -g -c "$programs/scripts/module.c" -o module
    rustc -g -O --crate-type cdylib --emit obj -A warnings "$programs/places/lines.rs" -o rust.o
    gcc "${small[@]}" rust.o -o rust
    gcc "${small[@]}" -I"$programs/lttng/plugins" "$programs/lttng/obedient.c" -o provider
    for name in compressed unoptimised module rust provider brief; do keep_binary "$name"; done
    for triple in aarch64-linux-gnu arm-linux-gnueabihf powerpc64le-linux-gnu; do
        for source in values/foreign.c oracle/portable.c header/shop.c; do
            "$triple-gcc" "${small[@]}" -I. -funwind-tables "$programs/$source" -o "$triple-${source##*/}"
            keep_binary "$triple-${source##*/}"
        done
    done
}

words() { for word; do printf '%b' "\\x$(printf %02x "$word")\\0\\0\\0\\0\\0\\0\\0"; done; }

# A table of Go 1.20 with one function, `f`, whose tables of values are all the same.
go_table() {
    cat <<'END'
.section .go.buildinfo, "a"; .byte 0
.text; start: .fill 64, 1, 0x90
.section .gopclntab, "a"
table: .long 0xfffffff1; .byte 0, 0, 1, 8
.quad 1, 1, start, names - table, units - table, names - table, values - table, index - table
names: .asciz "f"
units: .long 0
values: .byte 0, 2, 32, 2, 32, 0
index: .long 0, 16, 64, 0
.long 0, 0, 0, 0, 1, 1, 1, 3, 0, 1; .byte 0, 0, 0, 4; .long 1, 1, 1, 0, 0, 0, 0
.section .noptrdata, "aw"; .quad table, names; .fill 20, 8, 0; .quad start; .fill 17, 8, 0; .quad units
END
}

# The first byte of each chooses its reader, as in targets/runtimes.rs.
seed_runtimes() {
    gcc -O2 "$programs/runtimes/jit.c" -o jit
    for mode in map clock; do
        local names
        names=$(./jit "$mode")
        { byte 0 && cat "$names"; } | keep runtimes "$mode"
        rm "$names"
    done
    printf '\x00100 10 JS:*f /a b.js:1:2\n' | keep runtimes node
    { byte 1 && head -c 1500 "$programs/runtimes/shop.py"; } | keep runtimes source
    { byte 2 && for _ in {1..4}; do words {8..248..8}; done; } | keep runtimes memory
    # A definition with its three parts, a thread, a frame and the end.
    {
        byte 3 && words 5 9
        for text in f a.py '\xd9'; do words 0 && printf '\1\0\0\0\1\0\0\0%-8b' "$text"; done
        words 1 0 0 2 9 4
    } | keep runtimes extras
    go_table | gcc -x assembler -static -nostdlib '-Wl,-n,-e,0' - -o go
    { byte 4 && cat go; } | keep runtimes go
}

# An action of targets/channel.rs: its letter, and then numbers.
act() {
    printf %s "$1"
    for number in "${@:2}"; do
        for (( ; number >= 128; number >>= 7)); do byte $((number & 127 | 128)); done
        byte "$number"
    done
    mark
}

# Kinds of message and their words are as in crates/inprocess/channel.
play_tracepoints() {
    printf 'dm\0span.INFO.p.e.i32.a.str.b.enum_s.c\0' && words 2 && printf 'enum_s.IDLE\0' && mark
    printf 'dm\0event.6.p.f.u8.a\0' && mark
    printf 'dm\0lttng\0p:g\0' && words 3 && printf 'a\0' && words 0 0 8 8 1
    printf 'b\0' && words 0 4 0 0 16 16 2 && printf 'c\0' && words 0 1 && mark
    printf 'dm\0lttng\0p:h\0' && words 3 && printf 'a\0' && words 0 2 1 0 0 1
    printf 'ON\0' && words 0 32 32 0 && mark
    act w 1 0 5 8 2 26984
    act w 2 0 "${stack[@]}" 5 2 2
    act w 3 0 0 1
    for id in 1 1 1 2 3 3 3; do act w 1 "$id" 1; done
    act w 5 0 9
    act s 0 700 5
}

play_calls() {
    act p 0 0 4200 3 && act p 1 4094 0 0 && act p 2 0 4230 0
    act w 8 0 0 0 32768 0 && act w 9 0 32800 4200
    for pair in 1 2 3; do act w 10 "$pair" $((9000 - 16 * pair)); done
    act w 11 2 8952 && act w 12 1 8900 && act w 16 0 8900 && act w 16 1 8900 "${stack[@]}"
    act w 13 0 8952 && act w 14 0 8960 && act w 10 1 8000 "${stack[@]}" && act w 15 0 8100
    act t 1 && act w 13 0 8984 && act x && act w 18 0 1000 9000 8 0 4200 "${stack[@]}"
    act w 7 0 4200
}

# Takes a sort of lock.
play_locks() {
    act w 17 0 0 64 "$1" 2 1 77 0 0 "${stack[@]}"
    act w 17 1 0 64 "$1" 0 1 72 4200 1 72 0 "${stack[@]}" && act t 1
    act w 17 1 0 72 0 0 2 0 0 1 64 "$1" "${stack[@]}" && act t 2
    act w 17 5 0 4200 0 0 "${stack[@]}" && act w 17 6 0 0 0 0 && act t 1
    act w 17 4 0 64 "$1" 16 && act w 17 3 0 64 "$1" 8 4200 9000 9000 8900 "${stack[@]}"
    act t 0 && act w 17 2 0 64 "$1" 0 0
}

seed_channel() {
    # Two words of stack, and on x86-64 the frame pointer, the stack pointer and the pc.
    local stack=(16 0 0 448 9000 9000 4200 4230 0)
    for settings in 0 17 14 40; do
        { byte "$settings" && act w 4 0 1 1 2 97 && play_tracepoints; } | keep channel "events-$settings"
        { byte "$settings" && act l && play_calls; } | keep channel "calls-$settings"
    done
    for sort in {0..7}; do { byte 0 && play_locks "$sort"; } | keep channel "locks-$sort"; done
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
build_programs
for kind in recording ctf perf_data ld_profile texts binaries runtimes channel; do "seed_$kind"; done
