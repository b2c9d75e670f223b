//! `doctor` on this machine and on files, and `list` on LTTng's tracepoints.

use crate::lab::{Lab, as_user};
use serde_json::Value;

const FLAGS: &str = r#"cases=$PROGRAMS/lttng; lttng="-O2 -g -I$cases/plugins -llttng-ust -ldl"
exposed='-Dvisibility(x)=visibility("default") -Wl,-z,start-stop-visibility=default'
shapes="-O1 -shared -fPIC -nostdlib -fuse-ld=lld $PROGRAMS/doctor/shapes.c"
echo 'int leaf(void) { return 1; } int main(void) { return leaf(); }' > plain.c"#;

fn built(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("{FLAGS}\n{script}"));
    lab
}

#[track_caller]
fn diagnose(lab: &Lab, prefix: &str, files: &str) -> Value {
    let finished = lab.try_sh(&format!("{prefix} tracewright doctor --json {files}"));
    let json: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    assert_eq!(finished.status, i32::from(json["findings"][0].is_object()), "{json:#}");
    json
}

/// Each finding's kind, whom it affects, and words of its message or advice.
#[track_caller]
fn check(lab: &Lab, files: &str, expected: &[(&str, &str, &[&str])]) {
    let json = diagnose(lab, "", files);
    let findings = json["findings"].as_array().unwrap();
    assert_eq!(findings.len(), expected.len(), "{json:#}");
    for (finding, (kind, affects, words)) in findings.iter().zip(expected) {
        assert!(finding["kind"] == *kind && finding["affects"] == *affects, "{json:#}");
        assert!(words.iter().all(|word| finding.to_string().contains(word)), "{json:#}");
    }
}

#[test]
fn a_takeover_names_both_modules() {
    let lab = built(
        "host=\"-DPROVIDER=host -rdynamic $cases/plugins/host.c $lttng\"
         one=\"-DPROVIDER=one -shared -fPIC $cases/plugins/plugin.c $lttng\"
         gcc $host -o host; gcc $host $exposed -o host-exposed; gcc $one -o one.so
         gcc $one $exposed -o one-exposed.so; strip one-exposed.so -o bare.so
         gcc $one $exposed -Wl,-Bsymbolic -o bound.so",
    );
    lab.sh("readelf -rW one-exposed.so | grep lttng_ust_tracepoint_ptrs_registered");
    let words = [
        "host-exposed takes over the tracepoint symbols of one-exposed.so",
        "`lttng_ust_tracepoint_ptrs_registered`",
        "start-stop-visibility=hidden",
    ];
    let text = lab.fails("tracewright doctor host-exposed one-exposed.so", 1, &[]).stdout;
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
    check(&lab, "one-exposed.so host-exposed", &[("takeover", "lttng", &words)]);
    check(&lab, "host one-exposed.so", &[("exposed", "lttng", &["one-exposed.so exposes"])]);
    check(&lab, "host-exposed bound.so", &[("exposed", "lttng", &[][..]); 2]);
    check(
        &lab,
        "host-exposed bare.so",
        &[("takeover", "both", &[]), ("stripped", "both", &[]), ("debug-file", "tracewright", &[])],
    );
    assert_eq!(lab.sh("tracewright doctor host one.so").stdout, "0 findings in 2 files\n");

    let listed = lab.sh("tracewright list bare.so --json").stdout;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["point"], r#"tracepoint("one:hit")"#);
    assert_eq!(listed["variables"], serde_json::json!(["n: int", "from: const char *"]));
    lab.fails("tracewright list one.so one:hat", 1, &["it has `one:hit`"]);
}

#[test]
fn constructors_and_destructors_outside_the_registration_are_named() {
    let lab = built("gcc -DPROVIDER=life $cases/lifecycle/lifecycle.c $lttng -o lifecycle");
    let early = ("constructor", "lttng", &["lost: `first` and `second`\""][..]);
    check(&lab, "lifecycle", &[early, ("destructor", "lttng", &["lost: `last`\""])]);
}

#[test]
fn a_provider_is_sought_in_the_files_and_what_they_need() {
    let lab = built(
        r#"sites="-DPROVIDER=one -DLTTNG_UST_TRACEPOINT_DEFINE -include provider.h plain.c $lttng
                  -DLTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE"
           mkdir lib; gcc -DPROVIDER=one -DLTTNG_UST_TRACEPOINT_CREATE_PROBES -include provider.h \
               -shared -fPIC -xc /dev/null $lttng -o lib/libone.so
           gcc $sites -o alone
           gcc $sites -Wl,--no-as-needed,-rpath,'$ORIGIN/lib' -Llib -lone -o linked"#,
    );
    check(&lab, "alone", &[("no-provider", "both", &["`one:hit`", "LD_PRELOAD"])]);
    check(&lab, "alone lib/libone.so", &[]);
    check(&lab, "linked", &[]);
}

#[test]
fn other_architectures_and_old_lttng_are_understood() {
    for target in ["aarch64", "powerpc64le", "armv7a"] {
        let lab = built(&format!(
            "clang=\"clang --target={target}-linux-gnu -fasynchronous-unwind-tables $shapes\"
             $clang -DOLD -o a.so; cp a.so b.so"
        ));
        let json = diagnose(&lab, "", "a.so b.so").to_string();
        for words in [
            "a.so takes over the tracepoint symbols of b.so: both expose `__tracepoint_registered`",
            "b.so has a `__tracepoints_ptrs` section",
            "lost: `early`\"",
            "`far:down` and `far:up`",
        ] {
            assert!(json.contains(words), "{target}: {json}");
        }
        assert!(!json.contains("no-unwind-table"), "{target}: {json}");
    }
}

#[test]
fn unwind_tables_and_debug_files_are_checked() {
    let lab = built(
        "gcc plain.c -o plain; gcc -fno-asynchronous-unwind-tables plain.c -o tableless
         gcc -g -fno-asynchronous-unwind-tables plain.c -o framed; strip plain -o bare
         for name in good gone stale; do
             gcc -g plain.c -o $name; objcopy --only-keep-debug $name $name.debug
             objcopy --strip-all --add-gnu-debuglink=$name.debug $name
         done
         rm gone.debug; objcopy --only-keep-debug framed stale.debug",
    );
    check(&lab, "plain framed good", &[]);
    check(&lab, "tableless", &[("no-unwind-table", "tracewright", &[": `leaf` and `main`\""])]);
    for (file, words) in
        [("bare", "stripped"), ("gone", "gone.debug is missing"), ("stale", "build id")]
    {
        check(&lab, file, &[("debug-file", "tracewright", &[words])]);
    }
    lab.fails("tracewright doctor plain.c", 1, &["cannot read plain.c: not an ELF file"]);
}

#[test]
fn a_static_program_must_load_the_agent() {
    let lab = built(
        "tracewright header > tracewright.h
         echo 'int main(void) { TW_EVENT(shop, opened); }' > shop.c
         shop='gcc -O2 -include tracewright.h shop.c'
         $shop -static -o deaf; $shop -static-pie -o deaf-pie; $shop -o dynamic
         $shop -static -DTRACEWRIGHT_STATIC -o willing",
    );
    for (file, is_deaf) in
        [("deaf", true), ("deaf-pie", true), ("dynamic", false), ("willing", false)]
    {
        let json = diagnose(&lab, "", file).to_string();
        assert_eq!(json.contains("-DTRACEWRIGHT_STATIC"), is_deaf, "{json}");
    }
}

#[test]
fn the_machine_is_tried_and_each_refusal_has_its_cure() {
    let lab = built("gcc $PROGRAMS/deny_perf.c -o deny");
    let works = |json: &Value, name: &str| {
        let mut abilities = json["abilities"].as_array().unwrap().iter();
        abilities.find(|ability| ability["name"] == name).expect(name)["works"] == true
    };
    let user = diagnose(&lab, as_user(), "");
    for name in ["sampling", "attaching", "tracepoints", "switching LTTng events"] {
        assert!(works(&user, name), "{user:#}");
    }
    let level = lab.sh("cat /proc/sys/kernel/perf_event_paranoid").stdout;
    assert_eq!(works(&user, "kernel frames"), level.trim().parse::<i32>().unwrap() < 2);
    let shown = format!("{} grep -qv '^0* ' /proc/kallsyms", as_user());
    assert_eq!(works(&user, "kernel symbols"), lab.try_sh(&shown).status == 0);

    let denied = diagnose(&lab, "./deny", "");
    assert!(!works(&denied, "sampling") && works(&denied, "tracepoints"), "{denied:#}");
    assert!(denied["findings"][0].to_string().contains("--cap-add PERFMON"), "{denied:#}");
    let homeless =
        diagnose(&lab, &format!("{} env XDG_CACHE_HOME=/a:b TMPDIR=/a:b", as_user()), "");
    assert!(homeless["findings"].to_string().contains("nowhere to put the agent"), "{homeless:#}");
}
