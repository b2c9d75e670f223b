//! The same binaries under LTTng and under us give the same text through babeltrace2.

use super::programs::build;
use crate::lab::Lab;
use tracewright_testkit::{LttngDaemon, run_ok};

/// Slim images leave documents out when they install a package.
const COPY_EXAMPLES: &str = "
    examples=/usr/share/doc/liblttng-ust-dev/examples
    if [ ! -e $examples/demo/demo.c ]; then
        apt-get download liblttng-ust-dev; dpkg-deb -x liblttng-ust-dev_*.deb package
        examples=package$examples
    fi
    cp -r $examples/. .
";

struct Rivals {
    lab: Lab,
    daemon: LttngDaemon,
}

impl Rivals {
    fn with(script: &str) -> Self {
        Self { lab: build(script), daemon: LttngDaemon::start() }
    }

    /// LTTng's events, and then ours. An empty filter is none.
    fn record(&self, globs: &str, filter: &str, command: &str) -> [Vec<String>; 2] {
        let Self { lab, daemon } = self;
        let folder = lab.dir().display();
        let filter = if filter.is_empty() { String::new() } else { format!("--filter '{filter}'") };
        let script = format!(
            "cd '{folder}'; rm -rf theirs; lttng() {{ command lttng --no-sessiond \"$@\"; }}
             lttng create --output '{folder}/theirs'
             lttng enable-channel -u --subbuf-size=2M --num-subbuf=8 large
             lttng add-context -u -t vpid -t vtid -t procname
             lttng enable-event -u --channel=large '{globs}' {filter}
             lttng start; {command}; lttng destroy"
        );
        run_ok(daemon.command("sh").args(["-ec", &script]));
        lab.sh(&format!(
            "tracewright record -e '{globs}' {filter} -- {command}
             tracewright export --format ctf -o ours"
        ));
        ["theirs", "ours"].map(|trace| {
            let text = lab.sh(&format!("babeltrace2 --fields=loglevel --no-delta {trace}")).stdout;
            text.lines().filter_map(comparable).collect()
        })
    }

    #[track_caller]
    fn assert_agree(&self, glob: &str, filter: &str, command: &str, count: usize) {
        let [theirs, ours] = self.record(glob, filter, command);
        assert_eq!(theirs.len(), count, "LTTng on {command}");
        assert_same(&theirs, &ours);
    }
}

/// Without the time, the CPU and the ids, which differ between any two runs. Our own records are
/// left out, and so are other threads: these programs have one, and LTTng adds its own.
fn comparable(line: &str) -> Option<String> {
    let parts = || {
        let (level_and_name, rest) = line.split_once("] ")?.1.split_once(": { cpu_id = ")?;
        let (pid, rest) = rest.split_once("{ vpid = ")?.1.split_once(", vtid = ")?;
        let (tid, rest) = rest.split_once(", ")?;
        Some((pid == tid).then(|| format!("{level_and_name} {{ {rest}")))
    };
    if line.contains(" tracewright:") {
        return None;
    }
    parts().unwrap_or_else(|| panic!("not an event: {line}"))
}

#[track_caller]
fn assert_same(theirs: &[String], ours: &[String]) {
    for (index, (theirs, ours)) in theirs.iter().zip(ours).enumerate() {
        assert!(theirs == ours, "event {index}\nLTTng: {theirs:.900}\n ours: {ours:.900}");
    }
    assert_eq!(theirs.len(), ours.len());
}

#[test]
fn lttngs_cpp_example() {
    let rivals = Rivals::with(&format!(
        "{COPY_EXAMPLES}
         cd cmake-multiple-shared-libraries; CXX=\"g++ -I. -L. -Wl,-rpath,$PWD\"
         $CXX -shared -fPIC tracepoint-provider.cpp -o libprovider.so -llttng-ust
         for name in aligner tester; do
             $CXX -shared -fPIC $name-lib.cpp -o lib$name.so -lprovider
         done
         $CXX tester.cpp -o ../tester -ltester -laligner"
    ));
    rivals.assert_agree("gydle_om:*", "", "./tester", 2);
}

#[test]
fn every_kind_of_field_and_message() {
    let rivals = Rivals::with("compile kinds.c kinds; compile text.c text");
    rivals.assert_agree("all:*", "", "./kinds", 16);
    rivals.assert_agree("lttng_ust_trace*", "", "./text", 9);
}

#[test]
fn the_libc_and_pthread_wrappers_in_sqlite() {
    let rivals = Rivals::with("");
    // LTTng allocates and locks for itself as the program starts and ends. So only what lies
    // between two allocations of a telling size is compared.
    let mark = "select length(randomblob(777000));";
    let work = "create table t as select value, hex(value) from generate_series(1, 500);
                create index i on t(value); select count(*) from t a join t b using (value);";
    rivals.lab.write("work.sql", format!("{mark}\n{work}\n{mark}\n"));
    let runs = rivals.record(
        "lttng_ust_libc:*,lttng_ust_pthread:*",
        "",
        "env LD_PRELOAD=liblttng-ust-libc-wrapper.so.1:liblttng-ust-pthread-wrapper.so.1 \
         sqlite3 :memory: <work.sql",
    );
    let [theirs, ours] = runs.map(|events| {
        let is_mark = |event: &String| event.contains("size = 7770");
        let (first, last) = (events.iter().position(is_mark), events.iter().rposition(is_mark));
        events[first.unwrap()..last.unwrap()]
            .iter()
            .map(|it| without_addresses(it))
            .collect::<Vec<_>>()
    });
    for name in ["libc:malloc", "libc:free", "pthread_mutex_lock_acq", "pthread_mutex_unlock"] {
        assert!(theirs.iter().filter(|event| event.contains(name)).count() > 100, "{name}");
    }
    assert_same(&theirs, &ours);
}

/// They differ between any two runs, unless null.
fn without_addresses(event: &str) -> String {
    let is_address = |word: &str| word.starts_with("0x") && word.trim_end_matches(',') != "0x0";
    let words = event.split(' ').map(|word| if is_address(word) { "ADDRESS" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

mod long_tier {
    use super::*;

    #[test]
    fn lttngs_c_examples() {
        let rivals = Rivals::with(&format!(
            "{COPY_EXAMPLES}
         gcc -c $HERE/no_sleep.c
         for example in demo demo-tracef demo-tracelog hello-static-lib; do make -C $example; done
         make -C easy-ust LDFLAGS=../no_sleep.o
         make -C gen-tp LDFLAGS=../no_sleep.o PYTHON= CPPFLAGS=-I."
        ));
        rivals.assert_agree("ust_tests_*", "", "sh demo/demo-trace", 8);
        for program in ["tracef/demo-tracef", "tracef/demo-vtracef"] {
            rivals.assert_agree("lttng_ust_tracef:*", "", &format!("demo-{program}"), 5);
        }
        for program in ["tracelog/demo-tracelog", "tracelog/demo-vtracelog"] {
            rivals.assert_agree("lttng_ust_tracelog:*", "", &format!("demo-{program}"), 5);
        }
        rivals.assert_agree("sample_*", "", "easy-ust/sample", 100_000);
        rivals.assert_agree("sample_*", "", "gen-tp/sample", 100_000);
        // All of its million events would take babeltrace2 too long.
        let ends = "intfield < 1000 || intfield >= 999000";
        rivals.assert_agree("ust_tests_*", ends, "hello-static-lib/hello", 2000);
    }
}
