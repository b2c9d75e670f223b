use crate::support::sh;

const BUILDS: [&str; 3] = [
    "gcc -O2 $SOURCES/shop.c -o shop",
    "clang -fuse-ld=lld -Wl,--gc-sections $SOURCES/shop.c -o shop",
    "events; rust -O $SOURCES/shop.rs",
];

#[test]
fn gdb_turns_a_probe_on_and_reads_its_arguments() {
    for build in BUILDS {
        let output = sh(&format!(
            r#"{build}; ./shop
            gdb -nx -batch -readnever -ex 'break -probe-stap shop:order' -ex run -ex 'set language c' \
                -ex 'printf "got %d: %ld %s %lu %s %ld\n", $_probe_argc, $_probe_arg0, $_probe_arg1, $_probe_arg2, $_probe_arg3, $_probe_arg4' \
                -ex continue ./shop 2>&1"#
        ));
        assert!(output.starts_with("0 evaluations\n"), "{build}\n{output}");
        let read = output.lines().find(|line| line.starts_with("got 5: -7 tea"));
        assert!(read.is_some_and(|line| line.ends_with(" 3 hot 3")), "{build}\n{output}");
        assert!(output.contains("1 evaluations\n"), "{build}\n{output}");
    }
}

#[test]
fn bpftrace_lists_a_probe_and_reads_its_arguments() {
    assert_eq!(sh("id -u"), "0\n", "this test needs root, as bpftrace does");
    for build in BUILDS {
        let output = sh(&format!(
            r#"{build}
            printf %s 'usdt:./shop:shop:order /pid == cpid/ {{
                printf("got %ld %s %s %ld\n", arg0, str(arg1, arg2), str(arg3), arg4); }}' > read.bt
            unshare -m sh -ec 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
                bpftrace -l "usdt:./shop:*"; bpftrace read.bt -c ./shop' 2>&1"#
        ));
        assert!(output.contains("usdt:./shop:shop:order\n"), "{build}\n{output}");
        assert!(output.contains("got -7 tea hot 3\n"), "{build}\n{output}");
    }
}
