//! Exact figures, in each language and with each allocator.

use super::{MIB, total, with};
use crate::lab::{Lab, OUTERMOST, Report, as_user, strings};

/// A function, its allocations, their bytes, and the bytes that it leaves.
type Site = (&'static str, u64, u64, u64);

const IN_C: &[Site] = &[
    ("churn", 1000, 24_000, 0),
    ("leak", 10, 10_000, 10_000),
    ("grow", 5, 2500, 1000),
    ("align", 4, 943, 1),
    ("fail", 2, 77, 77),
    ("copy_text", 1, 13, 13),
    ("spike", 1, 8 * MIB, 0),
    ("later", 1, 5 * MIB, 0),
    ("produce", 20_000, 800_000, 0),
    ("consume", 20_000, 4_960_000, 0),
    ("for_child", 1, 555, 555),
    ("in_child", 1, 333, 333),
];
const IN_CPP: &[Site] = &[
    ("plain", 102, 2664, 24),
    ("wide", 3, 1536, 512),
    ("container", 1, 4000, 0),
    ("after_throwing", 1, 99, 99),
];
#[cfg(target_arch = "x86_64")]
const IN_RUST: &[Site] = &[("boxes", 101, 2912, 512), ("vector", 2, 4000, 3000)];

/// The flags that link each allocator but the C library's.
#[cfg(target_arch = "x86_64")]
const ALLOCATORS: [&str; 5] = [
    "-ljemalloc",
    "-lmimalloc",
    "-ltcmalloc_minimal",
    "-l:libjemalloc_pic.a -lm -lstdc++",
    "-l:libtcmalloc_minimal.a -lm -lstdc++",
];

#[track_caller]
fn assert_figures(lab: &Lab, sites: &[Site], case: &str) -> Report {
    let report = lab.report("");
    let found = sites.iter().map(|&(function, ..)| {
        // A helper that was inlined is a frame of its own, so the site may be further out.
        let has_it = |row: &&serde_json::Value| {
            strings(&row["stack"]).iter().any(|name| name.split('.').next() == Some(function))
        };
        let sum =
            |key| report.rows.iter().filter(has_it).map(|row| crate::lab::number(&row[key])).sum();
        (function, sum("allocations"), sum("allocated"), sum("live"))
    });
    assert_eq!(found.collect::<Vec<Site>>(), sites, "{case}");
    let health = &report.health;
    assert!(health["lost"] == 0 && health["heap"]["uncertain"] == false, "{case}: {health:#}");
    assert!(!health["warnings"].to_string().contains("hooked"), "{case}: {health:#}");
    report
}

#[test]
fn in_c_for_any_user() {
    let lab = with("figures");
    assert_eq!(
        lab.sh(&format!("{} tracewright record --heap ./figures", as_user())).stdout,
        "done\n"
    );
    let report = assert_figures(&lab, IN_C, "glibc");
    let figures = [
        ("spike", "peak"),
        ("later", "peak"),
        ("leak", "peak"),
        ("churn", "temporary"),
        ("copy_text", "live"),
    ];
    assert_eq!(
        figures.map(|(function, key)| total(&report, function, key)),
        [8 * MIB, 0, 10_000, 1000, 13]
    );
    let first = &report.rows[0];
    assert!(
        first["function"] == "spike" && strings(&first["stack"]).last().unwrap() == OUTERMOST,
        "{first}"
    );

    let text = lab.sh("tracewright report").stdout;
    let titles = ["At the peak", "spike", "Left at the end", "leak", "Churn", "resident"];
    let places = titles.map(|words| text.find(words).unwrap_or_else(|| panic!("{words}: {text}")));
    assert!(
        places[0] < places[1] && places[2] < places[4] && text.contains("figures.c:"),
        "{text}"
    );
}

#[test]
fn in_cpp() {
    let lab = Lab::new();
    lab.sh("g++ -O2 -g -fno-builtin $PROGRAMS/heap/figures.cpp -o figures; tracewright record --heap ./figures");
    let report = assert_figures(&lab, IN_CPP, "glibc");
    // Its row names the program's function, and not the vector's.
    assert_eq!(total(&report, "container", "allocated"), 4000);
    let left = report.rows.iter().filter(|row| row["runtime"] == false);
    assert_eq!(
        left.map(|row| crate::lab::number(&row["live"])).sum::<u64>(),
        24 + 512 + 99,
        "{report:#?}"
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn with_each_allocator_shared_or_linked_in() {
    let lab = Lab::new();
    lab.sh("for source in figures.c figures.cpp; do clang -O2 -g -fno-builtin -c $PROGRAMS/heap/$source -o $source.o; done");
    for flags in ALLOCATORS {
        let without_throwing = if flags == "-lmimalloc" { "quietly" } else { "" };
        for (source, sites) in [("figures.c", IN_C), ("figures.cpp", IN_CPP)] {
            lab.sh(&format!(
                "g++ -pthread {source}.o -Wl,--no-as-needed {flags} -o figures
                tracewright record --heap ./figures {without_throwing}"
            ));
            let report = assert_figures(&lab, sites, &format!("{source} {flags}"));
            // What an allocator maps is the heap's room.
            assert!(report.rows.iter().all(|row| row["mapped"] == 0), "{flags}: {report:#?}");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn in_rust_with_each_allocator() {
    let lab = Lab::new();
    lab.sh("objcopy --redefine-sym mallocx=_rjem_mallocx --redefine-sym sdallocx=_rjem_sdallocx \
                --redefine-sym malloc=_rjem_malloc --redefine-sym free=_rjem_free \
                --redefine-sym calloc=_rjem_calloc --redefine-sym realloc=_rjem_realloc \
                --redefine-sym posix_memalign=_rjem_posix_memalign \
                $(gcc -print-file-name=libjemalloc_pic.a) libprefixed.a");
    for flags in ["--cfg jemalloc -L. -lstatic=prefixed -lm", ""] {
        lab.sh(&format!(
            "rustc --edition 2024 -O -g $PROGRAMS/heap/figures.rs {flags}; tracewright record --heap ./figures"
        ));
        let report = assert_figures(&lab, IN_RUST, flags);
        assert_eq!(total(&report, "vector", "live"), 3000, "{report:#?}");
    }
    for library in ["libmimalloc.so.2", "libtcmalloc_minimal.so.4"] {
        lab.sh(&format!("tracewright record --heap env LD_PRELOAD={library} ./figures"));
        assert_figures(&lab, IN_RUST, library);
        assert!(
            lab.records("load", "")
                .iter()
                .any(|it| it["module"].as_str().unwrap().starts_with(library))
        );
    }
}

#[test]
fn each_weight_works_in_each_view_and_with_each_selector() {
    let lab = with("figures");
    lab.sh("tracewright record --heap ./figures");
    for (weight, function, expected) in [
        ("allocated", "consume", 4_960_000),
        ("allocations", "churn", 1000),
        ("live", "leak", 10_000),
        ("peak", "spike", 8 * MIB),
    ] {
        let folded = lab.sh(&format!(
            "tracewright export --format folded --weight {weight} --function {function}"
        ));
        let amounts = folded
            .stdout
            .lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
        assert_eq!(amounts.sum::<u64>(), expected, "{folded:?}");
        for view in ["flat", "tree", "graph", "lines", "modules", "processes"] {
            let rows = serde_json::Value::from(
                lab.report(&format!("--view {view} --weight {weight} --function {function}")).rows,
            );
            assert!(
                rows.to_string().contains(&format!(":{expected}")),
                "{view} {weight}: {rows:#}"
            );
        }
    }
    let records = lab.records("alloc", "");
    let of_size = |size| records.iter().find(|it| it["size"] == size).unwrap();
    let child = lab.report(&format!("--only-pid {}", of_size(333)["pid"]));
    assert!(child.rows.len() == 1 && total(&child, "in_child", "peak") == 333, "{child:#?}");
    let thread = lab.report(&format!("--tid {}", of_size(448)["tid"]));
    assert_eq!(["allocations", "live"].map(|key| total(&thread, "consume", key)), [5000, 0]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn reading_in_runs_gives_what_the_single_records_add_up_to() {
    let lab = Lab::new();
    lab.sh("tracewright record --heap -- jq -n '[range(2000) | {a: tostring}] | group_by(.a[:2]) | length'");
    let (mut live, mut expected) = (std::collections::HashMap::new(), [0; 5]);
    let mut newest = None;
    for record in lab.records("", "") {
        let [allocations, allocated, temporary, left, peak] = &mut expected;
        let (address, size) = (record["address"].to_string(), record["size"].as_u64().unwrap_or(0));
        if record["kind"] == "alloc" {
            *allocations += 1;
            *allocated += size;
            *left += size;
            *peak = (*peak).max(*left);
            assert_eq!(live.insert(address.clone(), size), None);
            newest = Some(address);
        } else if record["kind"] == "free" {
            assert_eq!(live.remove(&address), Some(size));
            *left -= size;
            *temporary += u64::from(newest.take_if(|it| *it == address).is_some());
        }
    }
    let rows = lab.report("").rows;
    let sums = ["allocations", "allocated", "temporary", "live", "peak"]
        .map(|key| crate::market::sum(&rows, key));
    assert!(sums == expected && expected[2] > 1000, "{sums:?} {expected:?}");
}
