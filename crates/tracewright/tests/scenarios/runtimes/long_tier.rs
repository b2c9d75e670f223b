//! Every version of CPython, py-spy's stacks of real programs, and more libraries of assembly.

use super::assembly::{assert_reaches, check_library};
use super::shop::{DEBIANS, Shop, path};
use crate::lab::Lab;
use std::collections::{BTreeMap, BTreeSet};
use tracewright_binary::{Binary, DebugSearch};
use tracewright_ingest::ModuleFile;
use tracewright_testkit::{PYTHONS, py_spy, python_prefix};

fn each_python(check: impl Fn(&Shop, &str)) {
    for package in PYTHONS {
        eprintln!("{package}");
        check(&Shop::new(&format!("{}/bin/python3", python_prefix(package).display())), package);
    }
}

#[test]
fn each_version_launched_and_attached() {
    each_python(|shop, _| {
        shop.check_launched();
        shop.check_agent();
        shop.check_attached("kernel");
        shop.check_attached("agent");
    });
}

#[test]
fn each_version_at_its_worst() {
    each_python(|shop, _| {
        shop.check_reused_addresses("");
        shop.check_reused_addresses("--engine agent");
        shop.check_churn("-F 9999");
        shop.check_churn("--engine agent --cpu --heap");
        shop.check_deep();
        shop.check_wide_names();
    });
}

#[test]
fn each_version_from_each_source() {
    each_python(|shop, package| {
        shop.check_source("--off-cpu", "sleep", "nap");
        shop.check_source("--syscalls=write --stacks", "syscall", "write_receipt");
        shop.check_source("--engine agent --syscalls=write --stacks", "syscall", "write_receipt");
        // The other builds have no GIL, and an allocator of their own.
        if !package.contains("freethreading") {
            shop.check_source("--heap", "alloc", "stock");
            shop.check_gil();
        }
    });
}

#[test]
fn each_layout_is_that_of_its_headers() {
    each_python(|shop, package| {
        let include = format!("{}/include/python3*", python_prefix(package).display());
        let script =
            format!("gcc -I $(echo {include}) $PROGRAMS/runtimes/offsets.c -o offsets; ./offsets");
        let file =
            ModuleFile::new(Binary::open(shop.python.as_ref()).unwrap(), DebugSearch::default());
        let layout = format!("{:?}", file.cpython().unwrap().layout.unwrap()).replace(" }", ",");
        for field in shop.lab.sh(&script).stdout.lines() {
            assert!(layout.contains(&format!(" {field}")), "{field} is not in {layout}");
        }
    });
}

#[test]
fn the_debug_build_and_the_library() {
    Shop::new("/usr/bin/python3-dbg").check_launched();
    let shop = Shop::new("./host");
    shop.lab
        .sh("gcc -O2 $PROGRAMS/runtimes/embed.c -o host $(pkgconf --cflags --libs python3-embed)");
    shop.check_launched();
    shop.check_agent();
}

#[test]
fn a_static_interpreter_with_no_symbols() {
    let shop = Shop::new("./host");
    shop.lab.sh("gcc -O2 -static -s $(pkgconf --cflags python3) $PROGRAMS/runtimes/embed.c -o host \
                     /usr/lib/python3.*/config-3.[0-9][0-9]-*/libpython3.[0-9][0-9].a -lm -lz -lexpat 2>/dev/null
                 tracewright record -- ./host -c 'def key(it): return -it
def order(): sorted(range(9999), key=key)
for _ in range(500): order()'");
    for sample in shop.records_in("sample", "key", 10) {
        assert_eq!(path(&sample), ["key", "order", "<module>"]);
    }
}

#[test]
fn a_greenlet_has_only_its_own_frames() {
    let shop = Shop::new(DEBIANS);
    let script = "import greenlet, shop; greenlet.greenlet(shop.callbacks).switch(0.3)";
    shop.lab.sh(&format!("tracewright record -- {DEBIANS} -c '{script}'"));
    assert!(shop.callback_share() > 0.0);
}

/// For each caller and callee, the share of the stacks that have them. Names are not qualified.
fn call_shares(stacks: &[(Vec<&str>, usize)]) -> BTreeMap<String, f64> {
    let all: usize = stacks.iter().map(|(_, count)| count).sum();
    let mut shares = BTreeMap::new();
    for (stack, count) in stacks {
        let bare = |name: &str| {
            name.split(['@', ' ']).next().unwrap().rsplit('.').next().unwrap().to_owned()
        };
        let calls: BTreeSet<_> =
            stack.windows(2).map(|it| format!("{} < {}", bare(it[0]), bare(it[1]))).collect();
        calls
            .into_iter()
            .for_each(|call| *shares.entry(call).or_default() += *count as f64 / all as f64);
    }
    shares
}

/// Both sample one run of the script, which takes a few seconds. py-spy shares its CPU, since a stop
/// from another CPU tends to take effect at a system call.
fn compare_with_py_spy(script: &str) {
    let lab = Lab::new();
    lab.write("program.py", script);
    lab.sh(&format!(
        "OPENBLAS_NUM_THREADS=1 tracewright record -- taskset -c 0 {} record -r 331 -f raw -o theirs -- {DEBIANS} program.py ||
             test -s theirs",
        py_spy().display()
    ));
    let samples = lab.records("sample", "--frames --function work");
    let ours: Vec<_> = samples.iter().map(|sample| (path(sample), 1)).collect();
    let folded = lab.sh("grep 'work (program.py' theirs").stdout;
    let theirs = folded.lines().filter_map(|line| line.rsplit_once(' '));
    let theirs: Vec<_> =
        theirs.map(|(it, count)| (it.rsplit(';').collect(), count.parse().unwrap())).collect();
    let [ours, theirs] = [ours, theirs].map(|stacks| call_shares(&stacks));
    assert!(ours.len() >= 5, "{ours:?}");
    for call in ours.keys().chain(theirs.keys()) {
        let [our, their] = [&ours, &theirs].map(|shares| *shares.get(call).unwrap_or(&0.0));
        assert!((our - their).abs() < 0.06, "{call}: we have {our}, and py-spy {their}");
    }
}

const REPEAT: &str = "\nimport time\nwhile time.process_time() < 6: work()\n";

#[test]
fn numpy_agrees_with_py_spy() {
    let script = "import numpy
data = numpy.random.rand(150, 150)
def work(): numpy.linalg.svd(data); numpy.median(data, axis=0); numpy.unique(data); numpy.fft.fft2(data)";
    compare_with_py_spy(&[script, REPEAT].concat());
}

#[test]
fn asyncio_agrees_with_py_spy() {
    let script = "import asyncio
async def put(queue):
    for number in range(2000): await queue.put(number)
async def get(queue):
    for _ in range(2000): await queue.get()
async def both(): queue = asyncio.Queue(4); await asyncio.gather(put(queue), get(queue))
def work(): asyncio.run(both())";
    compare_with_py_spy(&[script, REPEAT].concat());
}

#[test]
fn pydoc_and_difflib_agree_with_py_spy() {
    let script = "import difflib, pydoc
def work(): text = pydoc.render_doc(difflib).split(); difflib.SequenceMatcher(None, text[:900], text[::3]).ratio()";
    compare_with_py_spy(&[script, REPEAT].concat());
}

#[test]
fn openblas() {
    check_library("gcc -DOPENBLAS", "-lopenblas", "libopenblas*");
}

/// Debian's ffmpeg is stripped, so libc's caller of `main` stands for that.
#[test]
fn ffmpeg() {
    let lab = Lab::new();
    lab.sh("tracewright record -F 4999 -- ffmpeg -v error -f lavfi -i testsrc2=s=640x480:d=30 \
                -filter_threads 1 -vf scale=800:600 -threads 1 -c:v libx264 -f null -");
    for module in ["libx264*", "libswscale*"] {
        assert_reaches(&lab, module, "__libc_start_call_main");
    }
}
