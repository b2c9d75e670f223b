//! What a compiled script's probes ask of the host.

use crate::host::{FakeHit, compile_with, run};
use tracewright_script::*;

#[test]
fn a_probe_tells_the_host_what_it_needs() {
    let text = r#"function name() { return user_string(1) }
        probe process.f = process.function("f"), process("/a").function("g")? {}
        probe process.f.return { print($a->b[1]$$, @entry($c), name()); if (@defined($d)) print($d, $e) }"#;
    let script = compile_with(text, &[]).unwrap();
    let points: Vec<_> = script.probes().iter().map(|probe| probe.point.to_string()).collect();
    assert_eq!(
        points,
        [r#"process.function("f").return"#, r#"process("/a").function("g").return?"#]
    );
    let Probe { needs, uses, .. } = &script.probes()[1];
    assert_eq!(*uses, Uses { entry: true, ..Uses::default() });
    assert_eq!(needs[0].path, [Step::Member("b".into()), Step::Index]);
    assert_eq!(needs[0].inputs, [[Formula::Constant(1)]]);
    let flags: Vec<_> = needs.iter().map(|n| (n.pretty, n.at_entry, n.is_optional)).collect();
    assert_eq!(flags, [(2, false, false), (0, true, false), (0, false, true), (0, false, true)]);
}

#[test]
fn a_return_without_its_entry_is_skipped_with_a_warning() {
    let script = compile_with("probe process.f.return { print(@entry($x)) }", &[]).unwrap();
    let probe = script.probes()[0].clone();
    let mut out = Vec::new();
    let mut runner = Runner::new(script, RunContext { target: 0, unix_start: 0 }, &mut out);
    let hit = |x| FakeHit { probe: &probe, at_entry: x == 1, x, time: 0 };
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
    let script =
        compile(&Source { name: "test", text, arguments: &[], globals: &globals, tapsets: &[] });
    assert_eq!(run(script.unwrap()).0, "16 7");
}

#[test]
fn each_way_to_name_a_value_has_its_root() {
    let text = r#"probe process.f.return { print(@var("a"), @var("a@b.c"), @var("a", "m"), $$locals$,
        $$provider, $$vars$$, $return->x, returnval(), retval, &$a, &@cast(8, "t", "m")->y[1][2]) }"#;
    let script = compile_with(text, &[]).unwrap();
    let needs = &script.probes()[0].needs;
    let global = |file: Option<&str>, module: Option<&str>| Root::Global {
        name: "a".into(),
        file: file.map(Into::into),
        module: module.map(Into::into),
    };
    let found: Vec<_> =
        needs.iter().map(|n| (n.root.clone(), n.path.len(), n.pretty, n.is_address)).collect();
    let expected = [
        (Root::Variable("a".into()), 0, 0, false),
        (global(Some("b.c"), None), 0, 0, false),
        (global(None, Some("m")), 0, 0, false),
        (Root::Locals, 0, 1, false),
        (Root::Provider, 0, 0, false),
        (Root::Variables, 0, 2, false),
        (Root::Return, 1, 0, false),
        (Root::RawReturn, 0, 0, false),
        (Root::Variable("a".into()), 0, 0, true),
        (Root::Cast { type_name: "t".into(), module: Some("m".into()) }, 3, 0, true),
    ];
    assert_eq!(found, expected);
    assert_eq!(needs[9].inputs, [8, 1, 2].map(|input| [Formula::Constant(input)]));
}

#[test]
fn points_yield_to_earlier_sufficient_ones() {
    let text = "probe p = process {} probe pair = p.a!, p.b {} probe begin, p.first, pair!, p.c?, p.d!, p.e {}
                probe pair, p.f {} probe timer.years(1)!, p.g, timer.s(1)!, dropped {}";
    let script = compile_with(text, &[]).unwrap();
    let show = |probe: &Probe| format!("{}{:?}", probe.point, probe.yields_to);
    assert_eq!(
        script.probes().iter().map(show).collect::<Vec<_>>().join(" ").replace("process.", ""),
        "first[] a![] b![1] c?[1, 2] d![1, 2] e[1, 2, 4] a![] b[6] f[] g[]"
    );
    assert!(script.probes()[1].point.is_optional);
}
