//! A stripped Go program has names and whole stacks, also across cgo.

use crate::lab::{Lab, strings};

fn check(flags: &str) {
    let lab = Lab::new();
    lab.sh(&format!(
        "cp $PROGRAMS/runtimes/orders.{{go,c}} .; printf 'module orders\\ngo 1.19\\n' >go.mod
         GOCACHE={}/go-cache go build -buildvcs=false {flags} -o orders .
         tracewright record -- ./orders",
        tracewright_testkit::tools_dir().display()
    ));
    let mut counts = [0; 3];
    // The first samples may come before the kernel has been told that the program is Go's.
    for sample in
        lab.records("sample", "--since 200ms --function main.hash --function 'main._Cfunc_spin*'")
    {
        let stack = strings(&sample["stack"]);
        let own =
            stack.iter().filter_map(|name| name.strip_prefix("main.")).filter(|it| *it != "mix");
        let kind = match own.filter(|name| !name.starts_with("_Cfunc_")).collect::<Vec<_>>()[..] {
            ["hash", "checkout", "main"] => 0,
            ["invoice", "main"] => 1,
            ["hash", "fromC", "audit", "main"] => 2,
            _ => panic!("{sample:#}"),
        };
        assert_eq!(stack.last().unwrap(), "runtime.goexit");
        counts[kind] += 1;
    }
    assert!(counts.iter().all(|&count| count >= 10), "{counts:?}");
    let inlined = lab.report("--view lines --function main.mix").rows.remove(0);
    assert_eq!((&inlined["function"], &inlined["line"]), (&"main.mix".into(), &18.into()));
}

#[test]
fn stripped_and_across_cgo() {
    check("-ldflags='-s -w'");
}

mod long_tier {
    #[test]
    fn position_independent_and_with_dwarf() {
        super::check("-buildmode=pie -ldflags='-s -w'");
        super::check("");
    }
}
