use crate::host::{FakeHit, compile_with, run};
use tracewright_script::*;

#[test]
fn a_probe_tells_the_host_what_it_needs() {
    let text = r#"function name() { return user_string(1) }
        probe f = process.function("f"), process("/a").function("g")? {}
        probe f.return { print($a->b[1]$$, @entry($c), name()); if (@defined($d)) print($d, $e) }"#;
    let script = compile_with(text, &[]).unwrap();
    let points: Vec<_> = script.probes().iter().map(|probe| probe.point.to_string()).collect();
    assert_eq!(
        points,
        [r#"process.function("f").return"#, r#"process("/a").function("g").return?"#]
    );
    let Probe { needs, uses, .. } = &script.probes()[1];
    assert_eq!(*uses, Uses { entry: true, memory: true, ..Uses::default() });
    assert_eq!(needs[0].path, [Step::Member("b".into()), Step::Index(Some(1))]);
    let flags: Vec<_> = needs.iter().map(|n| (n.pretty, n.at_entry, n.is_optional)).collect();
    assert_eq!(flags, [(2, false, false), (0, true, false), (0, false, true), (0, false, true)]);
}

#[test]
fn a_forgotten_call_is_skipped_with_a_warning() {
    let script = compile_with("probe f.return { print(@entry($x)) }", &[]).unwrap();
    let (needs, mut out) = (script.probes()[0].needs.clone(), Vec::new());
    let mut runner = Runner::new(script, Surroundings { target: 0, unix_start: 0 }, &mut out);
    let hit = |x| FakeHit { needs: &needs, x, time: 0 };
    let mut entered = EntryValues::default();
    runner.fire(0, &entered, &hit(0));
    runner.enter(0, &mut entered, &hit(1));
    runner.fire(0, &entered, &hit(0));
    assert_eq!(runner.take_warnings().len(), 1);
    assert_eq!(out, b"1");
}

#[test]
fn globals_can_be_set_from_outside() {
    let text = r#"global n = 1, s probe begin { printf("%d %s", n, s) }"#;
    let globals = [("n".into(), "0x10".into()), ("s".into(), "7".into())];
    let script = compile(&Source { name: "test", text, arguments: &[], globals: &globals });
    assert_eq!(run(script.unwrap()).0, "16 7");
}
