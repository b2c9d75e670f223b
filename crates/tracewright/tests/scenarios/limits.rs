//! Input past each stated limit is refused by name, before it can fill the memory.

use crate::lab::Lab;
use crate::tracepoints::expect::build;
use tracewright_recording::{FORMAT_VERSION, MAGIC};

const CAP_KIB: u64 = 768 << 10;
const MIB: u32 = 1 << 20;

/// Runs `tracewright` with little address space. Its messages have to hold `cause`.
#[track_caller]
fn check(lab: &Lab, arguments: &str, status: i32, cause: &str) {
    // Each further arena of malloc's would reserve 64 MiB.
    let capped = format!("ulimit -S -c 0 -v {CAP_KIB}; MALLOC_ARENA_MAX=1 tracewright {arguments}");
    lab.fails(&capped, status, &[cause]);
}

#[track_caller]
fn check_scripts(cases: &[(impl AsRef<str>, &str)]) {
    let lab = Lab::new();
    for (script, cause) in cases {
        lab.write("script.stp", script.as_ref());
        check(&lab, "run script.stp >printed", 125, cause);
    }
}

fn each(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[test]
fn a_filter_too_long_or_too_deep() {
    let lab = build("$CC $PROGRAMS/events/shop.c -o shop");
    for (filter, status, cause) in [
        (format!("id == 1{}", " ".repeat(32 << 10)), 125, "32768 is the most"),
        ("(".repeat(30_000), 125, "nested more than 100 deep"),
        ("!".repeat(30_000), 125, "nested more than 100 deep"),
        ("id<1||".repeat(5400) + "1", 0, "compiles to more than 65536 bytes"),
    ] {
        lab.write("filter", filter);
        let record = r#"record -e shop:order --filter "$(<filter)" prlimit --as=unlimited ./shop"#;
        check(&lab, record, status, cause);
    }
}

#[test]
fn a_buffer_too_large() {
    check(&Lab::new(), "record -e '*' --buffer 2G true", 125, "64K to 1G");
}

/// A chunk that claims to hold `size` bytes.
fn chunk(kind: u16, size: u32, payload: &[u8]) -> Vec<u8> {
    let stored = zstd::bulk::compress(payload, 1).unwrap();
    let words = [u32::from(kind) | 1 << 16, stored.len() as u32, size, 0, 0, 0, 0];
    let words = words.into_iter().chain([crc32fast::hash(&stored)]);
    let header: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
    [&header[..], &crc32fast::hash(&header).to_le_bytes(), &stored].concat()
}

#[test]
fn a_recording_that_unpacks_to_too_much() {
    const STACKS: u16 = 4;
    const RECORDS: u16 = 6;
    const RUN_OF_ONE_THREAD_EXIT: [u8; 3] = [2, 0, 10];
    let (lab, runs) = (Lab::new(), RUN_OF_ONE_THREAD_EXIT.repeat(10 << 20));
    for (chunks, status, cause) in [
        (chunk(STACKS, 256 * MIB + 1, &[]), 0, "larger than the limit of 256 MiB"),
        (chunk(STACKS, 256 * MIB, &[]).repeat(9), 1, "over the limit of 2 GiB"),
        (chunk(RECORDS, 30 * MIB, &runs), 0, "over the limit of 1 GiB"),
    ] {
        lab.write("trace.twr", [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &chunks].concat());
        check(&lab, "report", status, cause);
    }
}

#[test]
fn a_section_too_large() {
    const SIZE_IN_COMPRESSION_HEADER: usize = 8;
    let lab = Lab::with("shares");
    lab.sh("objcopy --compress-debug-sections=zstd shares");
    let offset = lab.sh(r"readelf -SW shares | grep -oP '\.debug_info +\S+ +\S+ \K\S+'").stdout;
    let at = usize::from_str_radix(offset.trim(), 16).unwrap() + SIZE_IN_COMPRESSION_HEADER;
    let mut program = std::fs::read(lab.path("shares")).unwrap();
    for (size, cause) in [(9u64 << 30, "over the limit of 8 GiB"), (7 << 30, "no memory for")] {
        program[at..at + 8].copy_from_slice(&size.to_le_bytes());
        lab.write("shares", &program);
        check(&lab, r#"list shares 'function("main")'"#, 0, cause);
    }
}

#[test]
fn a_ctf_trace_too_large_or_too_deep() {
    const START: &str = "/* CTF 1.8 */ trace { byte_order = le; packet.header := struct {}; };
        typealias integer { size = 64; } := t0;";
    let lab = Lab::new();
    let event = |fields: &str| format!("event {{ name = e; fields := struct {{ {fields} }}; }};");
    let doubling = each(40, |n| format!("typealias struct {{ t{n} a; t{n} b; }} := t{};", n + 1));
    let packets = "stream { packet.context := struct { t0 content_size; t0 packet_size; }; };";
    lab.write("trace/stream", [8u64 << 30; 2].map(u64::to_le_bytes).concat());
    for (metadata, status, cause) in [
        ("struct { ".repeat(1 << 20), 1, "nested more than 64 deep"),
        (event(&format!("t0 {};", "a".repeat(1025))), 1, "over 1024 bytes"),
        (doubling + &event("t40 all;"), 0, "over 4194304 fields and labels"),
        (packets.to_owned() + &event("t0 a;"), 0, "a packet holds 1 GiB or more"),
    ] {
        lab.write("trace/metadata", START.to_owned() + &metadata);
        check(&lab, "report trace", status, cause);
    }
    lab.sh("truncate -s 257M trace/metadata");
    check(&lab, "report trace", 1, "over 256 MiB");
    lab.write(format!("deep{}/metadata", "/d".repeat(33)), START);
    check(&lab, "report deep", 1, "nested more than 32 deep");
}

#[test]
fn a_perf_data_whose_sections_are_too_large() {
    const ENTRY_SIZE: u64 = 96;
    let lab = Lab::new();
    let header = |size| [u64::from_le_bytes(*b"PERFILE2"), 104, ENTRY_SIZE, 104, size, 0, 0];
    // Each of these events has the same half a megabyte of ids.
    let entries = [&[0; 11][..], &[1 << 19]].concat().repeat(10_000);
    for size in [1 << 40, 10_000 * ENTRY_SIZE] {
        let words = [&header(size)[..], &[0; 6], &entries].concat();
        lab.write("perf.data", Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes)));
        check(&lab, "report perf.data", 1, "over the limit of 64 MiB");
    }
}

#[test]
fn an_ld_profile_too_large() {
    let lab = Lab::new();
    lab.sh("gcc -shared -fPIC $PROGRAMS/calls/demo.c -o libdemo.so");
    let start = [&b"gmon"[..], &0x1ffff_u32.to_le_bytes(), &[0; 16]].concat();
    let range = [0, 4096].map(usize::to_le_bytes).concat();
    let buckets_and_rate = [1024, 100, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
    lab.write("libdemo.so.profile", [start, range, buckets_and_rate, vec![0xff; 2048]].concat());
    check(&lab, "report libdemo.so.profile", 1, "more than 60 million samples");
    lab.sh("truncate -s 1025M libdemo.so.profile");
    check(&lab, "report libdemo.so.profile", 1, "over the limit of 1 GiB");
}

#[test]
fn a_jits_map_too_large() {
    let lab = Lab::with("stacks");
    let record = "record sh -c './stacks jit >map; truncate -s 1025M $(cat map)'";
    check(&lab, &format!("{record} && rm $(cat map)"), 0, "over the limit of 1 GiB");
}

mod long_tier {
    use super::*;

    #[test]
    fn a_script_that_runs_away() {
        check_scripts(&[
            ("probe begin { while (1) {} }", "over 10000000 loop turns"),
            (
                r#"probe begin { s = sprintf("%60000d", 1); while (1) s =~ "a*b" }"#,
                "work on strings",
            ),
            ("function f() { f() } probe begin { f() }", "calls nest too deeply, at 200"),
            (r#"probe begin { s = "a"; while (1) s .= s }"#, "longer than 65536 bytes"),
            ("global a probe begin { while (1) a[i++] = 1 }", "full, at 1000000 entries"),
            (
                r#"global a probe begin { while (1) a[i++] = sprintf("%60000d", i) }"#,
                "over 256 MiB of strings",
            ),
            (
                r#"probe begin { while (1) speculate(speculation(), "a") }"#,
                "over 10000 speculations",
            ),
            (r#"probe begin { while (1) speculate(1, sprintf("%60000d", 1)) }"#, "over 64 MiB"),
            // These end once the script has failed.
            (
                r#"probe begin { while (1) system("until [ -s printed ]; do sleep 0.2; done") }
               probe error { println("failed") }"#,
                "64 commands are still running",
            ),
        ]);
    }

    #[test]
    fn a_script_too_large_or_too_deep() {
        let begin = |body: String| format!("probe begin {{ {body} }}");
        let aliases = each(201, |n| format!("probe a{n} = a{} {{}}\n", n + 1));
        let macros = each(201, |n| format!("@define m{n} %( @m{} %)\n", n + 1));
        let doubling = each(30, |n| format!("@define m{n} %( @m{0} @m{0} %)\n", n + 1));
        let points = |parts: usize| format!("process{}", ".{a,b,c,d}".repeat(parts));
        check_scripts(&[
            (" ".repeat((4 << 20) + 1), "a script may have 4 MiB"),
            (begin("(".repeat(1 << 19)), "nested more than 200 deep"),
            (begin("{".repeat(1 << 19)), "nested more than 200 deep"),
            (begin("1 + ".repeat(201) + "1"), "nested more than 200 deep"),
            (aliases + "probe a201 = begin {} probe a0 {}", "aliases nest over 200 deep"),
            (macros + "@define m201 %( 1 %) probe begin { @m0 }", "or over 200 deep"),
            (doubling + "@define m30 %( 1; %) probe begin { @m0 }", "over 1000000 tokens"),
            (format!("probe {} {{}}", points(30)), "over 10000 probe points"),
            (format!("probe {}!, g {{}}", points(5)), "over 1000 points marked `!`"),
            (
                format!("probe {} {{ {} }}", points(6), "x++; ".repeat(999)),
                "over 2000000 operations",
            ),
            (
                format!(
                    "function f(x) {{ {} }} probe {} {{ for (i = 0; i < 64; i++) f(i) }}",
                    "user_long(x); ".repeat(999),
                    points(6)
                ),
                "takes over 20000000 steps",
            ),
            (
                "global s probe begin { s <<< 1; print(@hist_linear(s, 0, 1000000000, 1)) }".into(),
                "1 to 1024 buckets",
            ),
            (begin("1;".repeat(1 << 19)), "over 1000000 tokens"),
        ]);
    }
}
