//! Names from debug files that are elsewhere: in a folder, under a sysroot, or on a server.

use crate::lab::{Lab, Running};
use serde_json::Value;
use std::ops::Deref;

/// `one.so` is stripped, and `store` has a copy of it and its debug file.
fn with_stripped_plugin() -> Lab {
    let lab = Lab::with("host");
    // Root keeps no cache below a folder that others can write in.
    lab.sh("chmod 755 .; mkdir store
            for n in one two; do gcc -O2 -g -shared -fPIC -DNAME=$n $PROGRAMS/cpu/plugin.c -o $n.so; done
            objcopy --only-keep-debug one.so store/symbols; strip one.so; cp one.so store");
    lab
}

fn build_id(lab: &Lab, file: &str) -> String {
    lab.sh(&format!("readelf -n {file} | sed -n 's/.*Build ID: //p'")).stdout.trim().into()
}

/// Whether a report's hottest row is the plugin's static function, and not a place in the plugin.
#[track_caller]
fn is_named(json: &str) -> bool {
    let report: Value = serde_json::from_str(json).unwrap();
    let function = report["rows"][0]["function"].as_str().unwrap();
    assert!(function == "one" || function.starts_with("one.so+0x"), "{report:#}");
    function == "one"
}

#[track_caller]
fn is_named_by(lab: &Lab, arguments: &str) -> bool {
    is_named(&lab.sh(&format!("tracewright report --json {arguments}")).stdout)
}

#[test]
fn a_debug_dir_names_a_recording_afterwards_in_every_reader() {
    let lab = with_stripped_plugin();
    lab.sh("tracewright record ./host ./one.so; mkdir nothing; cp trace.twr before");
    assert!(!is_named_by(&lab, ""));
    assert!(is_named_by(&lab, "--debug-dir nothing --debug-dir store"));
    lab.sh("tracewright print --json --frames --debug-dir store >printed; grep -q plugin.c printed
            tracewright export --format folded --debug-dir store | grep 'main;run;one '
            tracewright list one.so 'function(\"one\")' --debug-dir store --json | grep file_offset
            cmp trace.twr before
            tracewright import trace.twr --debug-dir store -o named.twr; rm -r store one.so");
    assert!(is_named_by(&lab, "named.twr"));
    assert_eq!(lab.report("named.twr").health["ended_cleanly"], true);
    lab.fails("tracewright report --debug-dir store", 2, &["--debug-dir", "No such file"]);
}

#[test]
fn a_counted_function_keeps_its_calls_and_its_time_together() {
    let lab = with_stripped_plugin();
    lab.sh("tracewright record --count one.so ./host ./one.so
            tracewright import trace.twr --debug-dir store -o named.twr");
    for arguments in ["--debug-dir store", "named.twr"] {
        assert!(is_named_by(&lab, arguments));
        assert_eq!(lab.report(arguments).row("function", "one")["calls"], 1);
    }
}

#[test]
fn a_debug_dir_serves_recording_and_probing() {
    let lab = with_stripped_plugin();
    let probed = lab.sh(r#"tracewright record --debug-dir store ./host ./one.so
        tracewright run --debug-dir store -e 'probe process.library("one.so").function("one") { println(ppfunc()) }' -- ./host ./one.so"#);
    assert!(is_named_by(&lab, ""));
    assert_eq!(probed.stdout, "one\n");
}

#[test]
fn a_debug_file_is_enough_once_the_binary_has_gone() {
    let lab = with_stripped_plugin();
    let id = build_id(&lab, "one.so");
    let (start, rest) = id.split_at(2);
    lab.sh(&format!(
        "tracewright record ./host ./one.so; mv two.so one.so
         mkdir -p root/usr/lib/debug/.build-id/{start} empty
         cp store/symbols root/usr/lib/debug/.build-id/{start}/{rest}.debug"
    ));
    for flags in [
        "--debug-dir store",
        "--debug-dir root/usr/lib/debug",
        "--sysroot root",
        "--sysroot empty --debug-dir store",
    ] {
        assert!(is_named_by(&lab, flags), "{flags}");
    }
    // What the sysroot lacks keeps the names that were recorded.
    lab.report("--sysroot root").row("function", "main");
    lab.report("--debug-dir empty").assert_warns("another build has taken its place");
}

#[test]
fn a_sysroot_names_a_recording_from_an_unstripped_copy() {
    let lab = with_stripped_plugin();
    lab.sh(
        "mkdir -p root$PWD; cp two.so root$PWD; strip two.so; tracewright record ./host ./two.so",
    );
    assert_eq!(lab.report("--sysroot root").rows[0]["function"], "two");
}

#[test]
fn names_never_come_from_another_build() {
    let lab = with_stripped_plugin();
    lab.sh("tracewright record ./host ./one.so; rm one.so; mkdir other
            objcopy --only-keep-debug two.so other/one.so.debug");
    assert!(!is_named_by(&lab, "--debug-dir other"));
    lab.report("--debug-dir other").assert_warns("stale debug file");
    lab.sh("gcc -O2 -g -shared -fPIC -DNAME=one -Wl,--build-id=none $PROGRAMS/cpu/plugin.c -o other/one.so
            strip other/one.so -o one.so; tracewright record ./host ./one.so");
    assert!(!is_named_by(&lab, "--debug-dir other"));
    lab.report("--debug-dir other").assert_warns("it has no build id");
}

const DEBUGINFOD: &str = "http://127.0.0.1:8002";
const FRONT: &str = "http://127.0.0.1:8003";
const CACHE: &str = ".cache/debuginfod_client";

/// A lab with `tests/programs/symbols/servers.py`, in a network that has only loopback.
struct Served {
    servers: Running,
    lab: Lab,
    id: String,
}

impl Deref for Served {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Served {
    /// `trace.twr` was recorded without the servers.
    fn new() -> Self {
        let lab = with_stripped_plugin();
        lab.sh("tracewright record ./host ./one.so");
        Self::of(lab, &[("one.so", "debuginfo"), ("one.so", "executable")])
    }

    fn of(lab: Lab, files: &[(&str, &str)]) -> Self {
        lab.sh(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false \
                -keyout key.pem -out certificate.pem",
        );
        let id = build_id(&lab, files[0].0);
        let files = files.iter().map(|(file, kind)| format!("{}/{kind}", build_id(&lab, file)));
        let servers = lab.start(&format!(
            "unshare -n python3 $PROGRAMS/symbols/servers.py {} 2>servers.log",
            files.collect::<Vec<_>>().join(" ")
        ));
        lab.sh(&format!("test -e /proc/{}/ns/net || ! cat servers.log", servers.pid()));
        Self { servers, lab, id }
    }

    /// Runs lines in the servers' network, with no settings but those that they make.
    #[track_caller]
    fn online(&self, urls: &str, script: &str) -> tracewright_testkit::Finished {
        self.write("online.sh", script);
        self.sh(&format!(
            "nsenter -t {} -n env -i PATH=\"$PATH\" HOME=\"$HOME\" DEBUGINFOD_URLS='{urls}' \
             bash -eo pipefail online.sh",
            self.servers.pid()
        ))
    }

    #[track_caller]
    fn names(&self, urls: &str, settings: &str) -> bool {
        is_named(&self.online(urls, &format!("{settings} tracewright report --json")).stdout)
    }

    fn requests(&self) -> usize {
        let log = std::fs::read_to_string(self.path("requests")).unwrap_or_default();
        log.lines().filter(|line| line.contains(&self.id)).count()
    }
}

#[test]
fn debuginfod_names_a_recording_and_shares_its_cache_with_elfutils() {
    let lab = Served::new();
    let (id, closed) = (&lab.id, "http://127.0.0.1:9");
    let first = lab.online(DEBUGINFOD, "tracewright report --json");
    assert!(is_named(&first.stdout) && first.stderr.contains("KiB for one.so"), "{first:?}");
    let theirs = lab.online(closed, &format!("debuginfod-find debuginfo {id}")).stdout;
    assert_eq!(theirs.trim(), lab.path(format!("{CACHE}/{id}/debuginfo")).to_str().unwrap());
    lab.sh(&format!("cmp store/symbols {CACHE}/{id}/debuginfo; rm -r .cache one.so"));
    lab.online(DEBUGINFOD, &format!("debuginfod-find debuginfo {id}"));
    assert!(lab.names(closed, ""));
    assert!(!lab.names("", ""));
}

#[test]
fn the_cache_is_where_the_variables_say_and_private() {
    let lab = Served::new();
    for (settings, cache) in [
        ("XDG_CACHE_HOME=$PWD/xdg", "xdg/debuginfod_client"),
        ("XDG_CACHE_HOME=$PWD/xdg DEBUGINFOD_CACHE_PATH=here", "here"),
        ("mkdir -m 700 .debuginfod_client_cache;", ".debuginfod_client_cache"),
    ] {
        assert!(lab.names(DEBUGINFOD, &format!("umask 0; {settings}")));
        let modes = lab.sh(&format!("stat -c %a {cache} {cache}/{0} {cache}/{0}/*", lab.id));
        assert_eq!(modes.stdout, "700\n700\n600\n");
    }
    lab.sh("mkdir theirs; chown 65534 theirs");
    let moved = lab
        .online(DEBUGINFOD, "TMPDIR=$PWD DEBUGINFOD_CACHE_PATH=theirs/c tracewright report --json");
    assert!(is_named(&moved.stdout) && moved.stderr.contains("another user could change"));
    lab.sh(&format!("rmdir theirs; test -s tracewright-debuginfod-0/{}/debuginfo", lab.id));
}

#[test]
fn the_cache_mends_itself_and_drops_what_is_unused() {
    let lab = Served::new();
    lab.sh(&format!(
        "mkdir -p {CACHE}; cd {CACHE}; mkdir {0} aa bb cc; cp ~/two.so {0}/debuginfo
         echo 86400 >cache_clean_interval_s; touch bb/debuginfo
         touch -d '8 days ago' cache_clean_interval_s aa/debuginfo cc/notes",
        lab.id
    ));
    assert!(lab.names(DEBUGINFOD, ""));
    lab.sh(&format!("cd {CACHE}; test ! -e aa; test -e bb/debuginfo; test -e cc/notes"));
}

#[test]
fn a_miss_is_remembered_for_a_while() {
    let lab = Served::new();
    let (entry, plain) = (format!("{CACHE}/{}/debuginfo", lab.id), format!("{FRONT}/plain"));
    assert!(!lab.names(&format!("{FRONT}/empty"), "") && !lab.names(&plain, ""));
    assert_eq!(lab.requests(), 1);
    lab.sh(&format!("test -e {entry} -a ! -s {entry}; touch -d '11 minutes ago' {entry}"));
    assert!(!lab.names(&plain, &format!("echo 3600 >{CACHE}/cache_miss_s;")));
    assert!(lab.names(&plain, &format!("rm {CACHE}/cache_miss_s;")));
}

#[test]
fn a_bad_answer_is_named_and_never_kept_and_the_next_server_is_asked() {
    let lab = Served::new();
    let front = |manner| format!("{FRONT}/{manner}");
    let cases = [
        (front("wrong"), "", "another build id"),
        (front("junk"), "", "what it sent is unusable"),
        (front("cut"), "", "no debuginfo for"),
        (front("broken"), "", "HTTP status 503"),
        (front("silent"), "DEBUGINFOD_TIMEOUT=1", "timed out after 1 s"),
        (front("stalled"), "DEBUGINFOD_TIMEOUT=1", "timed out after 1 s"),
        (front("stalled"), "DEBUGINFOD_MAXTIME=1", "DEBUGINFOD_MAXTIME"),
        (front("plain"), "DEBUGINFOD_MAXSIZE=100", "DEBUGINFOD_MAXSIZE"),
        (format!("ima:enforcing {DEBUGINFOD}"), "", "IMA signatures"),
        ("http://me:secret@127.0.0.1:9".into(), "", "http://127.0.0.1:9: Connection refused"),
    ];
    for (urls, settings, words) in cases {
        let json = lab.online(&urls, &format!("{settings} tracewright report --json")).stdout;
        assert!(!is_named(&json) && json.contains(words), "{urls}: {json}");
        assert_eq!(lab.sh(&format!("find .cache -path '*/{}/*'", lab.id)).stdout, "", "{urls}");
    }
    let urls = ["empty", "wrong", "cut", "broken", "moved"].map(front).join(" ");
    assert!(lab.names(&format!("127.0.0.1:9 {urls}"), ""));
}

#[test]
fn headers_compression_and_retries_are_as_in_elfutils() {
    let lab = Served::new();
    lab.write("headers", "X-Key: open sesame\r\n");
    assert!(!lab.names(&format!("{FRONT}/private"), ""));
    for manner in ["private", "packed", "flaky"] {
        let settings = format!("DEBUGINFOD_HEADERS_FILE=headers DEBUGINFOD_CACHE_PATH={manner}");
        assert!(lab.names(&format!("{FRONT}/{manner}"), &settings), "{manner}");
    }
}

#[test]
fn https_takes_only_a_certificate_that_the_machine_trusts() {
    let lab = Served::new();
    let url = "https://127.0.0.1:8443/plain";
    let json = lab.online(url, "tracewright report --json").stdout;
    assert!(!is_named(&json) && json.contains("certificate"), "{json}");
    assert!(lab.names(url, "SSL_CERT_FILE=certificate.pem"));
}

#[test]
fn a_folder_can_stand_for_a_server() {
    let lab = Served::new();
    lab.sh(&format!("install -D store/symbols mirror/buildid/{}/debuginfo", lab.id));
    assert!(lab.names(&format!("file:///missing file://{}/mirror", lab.dir().display()), ""));
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let lab = Served::new();
    let shown = lab.online(&format!("{FRONT}/slow"), "script -qec 'tracewright report' /dev/null");
    assert!(shown.stdout.contains("\r\x1b[K[#########"), "{shown:?}");
    let piped = lab.online(&format!("{FRONT}/slow"), "rm -r .cache; tracewright report");
    assert!(piped.stderr.contains("downloaded") && !piped.stderr.contains('\r'), "{piped:?}");
}

#[test]
fn record_downloads_only_after_the_recording_and_keeps_the_names() {
    let lab = Served::new();
    let recorded = lab.online(
        &format!("{FRONT}/plain"),
        "tracewright record --live -- sh -c './host ./one.so; sleep 0.5; test ! -e requests'",
    );
    assert!(recorded.stderr.contains("downloaded") && lab.requests() == 1, "{recorded:?}");
    lab.sh("rm -r .cache one.so");
    let report = lab.report("");
    assert_eq!((&report.rows[0]["function"], &report.health["lost"]), (&"one".into(), &0.into()));
}

#[test]
fn a_signal_ends_the_downloads_and_leaves_the_recording() {
    let lab = Served::new();
    let recorded = lab.online(
        &format!("{FRONT}/silent"),
        "DEBUGINFOD_TIMEOUT=0 timeout -k 1 60 tracewright record ./host ./one.so &
         until [ -e requests ]; do sleep 0.05; done; kill $!; wait $!",
    );
    assert!(recorded.stderr.contains("downloading was interrupted"), "{recorded:?}");
    assert!(lab.names(DEBUGINFOD, ""));
}

#[test]
fn a_stripped_program_is_probed_with_a_download_and_its_dwz_file() {
    let lab = Lab::with("stacks");
    lab.sh("chmod 755 .; mkdir store; cp stacks store/a; cp stacks store/b
            dwz -m store/shared -M /nowhere/shared store/a store/b; strip stacks");
    let lab = Served::of(lab, &[("stacks", "debuginfo"), ("store/shared", "debuginfo")]);
    let probed = lab.online(
        DEBUGINFOD,
        r#"tracewright run -e 'probe process.function("main") { println($argc) }' -- ./stacks frames 1"#,
    );
    assert!(probed.stdout == "3\n" && probed.stderr.contains("for shared"), "{probed:?}");
    lab.online(
        DEBUGINFOD,
        "rm -r .cache; tracewright record --count stacks:leaf ./stacks frames 1",
    );
    assert_eq!(lab.report("").row("function", "leaf")["calls"], 1);
}

#[test]
fn a_perf_data_is_unwound_with_a_downloaded_binary() {
    let lab = Served::new();
    lab.sh("perf record -o perf.data -q -N --buildid-mmap -e cpu-clock -F 999 --call-graph dwarf ./host ./one.so
            rm one.so");
    let folded = lab.online(DEBUGINFOD, "tracewright export --format folded perf.data").stdout;
    assert!(folded.contains("main;run;one "), "{folded}");
}
