//! Files from other architectures, read on this one.
#![cfg(target_arch = "x86_64")]

mod perf_file;

use perf_file::PerfFile;
use tracewright_testkit::Scratch;

/// With perf's register numbers.
struct Target {
    machine: &'static str,
    triple: &'static str,
    mask: u64,
    pc: usize,
    link: usize,
}

#[rustfmt::skip]
const TARGETS: [Target; 3] = [
    Target { machine: "ppc64le", triple: "powerpc64le-linux-gnu", mask: (1 << 45) - 1, pc: 32, link: 36 },
    Target { machine: "aarch64", triple: "aarch64-linux-gnu", mask: (1 << 33) - 1, pc: 32, link: 30 },
    Target { machine: "armv7l", triple: "arm-linux-gnueabihf", mask: (1 << 16) - 1, pc: 15, link: 14 },
];

/// Its output, then its messages, on one line.
fn tracewright(scratch: &Scratch, arguments: &str) -> String {
    let executable = env!("CARGO_BIN_EXE_tracewright");
    let output = scratch.sh(&format!("{executable} {arguments} 2>&1 || echo FAILED")).stdout;
    output.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Leaves a stripped program and its debug file under `root`, and a sample of its leaf in `data`.
fn sampled(&Target { machine, triple, mask, pc, link }: &Target) -> Scratch {
    let scratch = Scratch::new();
    let facts = scratch.sh(&format!(
        "mkdir -p root/opt root/usr/lib/debug/opt other/opt; cp $PROGRAMS/oracle/leaf.c .
         build='{triple}-gcc -g -nostdlib -static -Wl,--build-id,-e0,-Ttext-segment=0x400000 leaf.c'
         $build -O2 -o app; $build -O0 -o other/opt/app; rm leaf.c
         debug=root/usr/lib/debug/opt/app.debug; {triple}-objcopy --only-keep-debug app $debug
         {triple}-objcopy -S --add-gnu-debuglink=$debug app root/opt/app
         {triple}-objdump -d app | awk '/<leaf>:/ {{ print $1 }} call {{ print $1; call = 0 }} /\\tbl\\t|\\tbl / {{ call = 1 }}' | tr -d :
         readelf -n app | awk '/Build ID/ {{ print $3 }}'"
    ));
    let [leaf, after_call, id] = facts.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{}", facts.stdout)
    };
    let (hex, is_32_bit) = (|text| u64::from_str_radix(text, 16).unwrap(), machine == "armv7l");
    let mut registers = vec![0x7000_0000; mask.count_ones() as usize];
    (registers[pc], registers[link]) = (hex(leaf), hex(after_call) | u64::from(is_32_bit));
    let build_id = (0..20).map(|index| hex(&id[2 * index..][..2]) as u8).collect();
    let (path, start) = ("/opt/app", 0x40_0000);
    let file =
        PerfFile { machine, is_32_bit, register_mask: mask, registers, path, start, build_id };
    scratch.write("data", file.bytes());
    scratch
}

#[test]
fn perf_data_is_unwound_and_named_from_a_sysroot() {
    for target in &TARGETS {
        let scratch = sampled(target);
        tracewright(&scratch, "import data --sysroot root -o made.twr");
        scratch.sh("head -c -84 data > cut");
        for input in ["data --sysroot root", "cut --sysroot root", "made.twr"] {
            let folded = tracewright(&scratch, &format!("export --format folded {input}"));
            assert!(folded.contains("caller;leaf "), "{} {input}: {folded}", target.machine);
        }
        let printed = tracewright(&scratch, "print data --sysroot root");
        assert!(printed.contains("caller"), "{printed}");

        let stale = tracewright(&scratch, "report data --sysroot other");
        assert!(stale.contains("another build") && !stale.contains("leaf"), "{stale}");

        let annotate = "report --view annotate made.twr --sysroot root";
        let bare = tracewright(&scratch, annotate);
        assert!(bare.contains(&format!("no disassembler for {}", target.machine)), "{bare}");
        scratch.sh("mkdir -p root$PWD; cp $PROGRAMS/oracle/leaf.c root$PWD");
        assert!(tracewright(&scratch, annotate).contains("int leaf(void)"));
    }
}

#[test]
fn a_sysroot_is_a_folder() {
    let said = tracewright(&Scratch::new(), "report --sysroot missing data");
    assert!(said.contains("'missing' for '--sysroot") && said.ends_with("FAILED"), "{said}");
}

#[test]
fn perf_data_of_other_machines_is_refused_by_name() {
    let scratch = Scratch::new();
    let little = ["i686", "riscv64"].map(|it| (it, "", u64::to_le_bytes as fn(u64) -> [u8; 8]));
    let big = ["s390x", "aarch64_be", "armv7b", "ppc"]
        .map(|it| (it, "big-endian ", u64::to_be_bytes as _));
    for (machine, order, encode) in little.into_iter().chain(big) {
        let finished_round = encode(68 | 8 << 48);
        scratch.write("data", perf_file::file(machine, 0, &finished_round, encode));
        let said = tracewright(&scratch, "report data");
        let cause = format!("is from {order}{machine}, which is not supported");
        assert!(said.contains(&cause) && said.ends_with("FAILED"), "{said}");
    }
}

#[test]
fn binaries_of_other_machines_are_refused_by_name() {
    let scratch = Scratch::new();
    for (name, class, order, machine) in [
        ("x32", 1, 1, 62_u16),
        ("riscv64", 2, 1, 243),
        ("s390x", 2, 2, 22),
        ("big-endian AArch64", 2, 2, 183),
        ("big-endian ARM", 1, 2, 40),
        ("32-bit PowerPC", 1, 2, 20),
    ] {
        let mut header = [0; 64];
        header[..6].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, order]);
        header[18..20].copy_from_slice(&if order == 1 {
            machine.to_le_bytes()
        } else {
            machine.to_be_bytes()
        });
        scratch.write("app", header);
        let said = tracewright(&scratch, "list ./app");
        let cause = format!("architecture {name} is not supported");
        assert!(said.contains(&cause) && said.ends_with("FAILED"), "{said}");
    }
}
