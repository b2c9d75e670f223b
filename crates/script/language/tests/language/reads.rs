//! What a probe says that its handler will read.

use crate::host::compile_with;
use tracewright_script::*;

fn probe(text: &str) -> Probe {
    compile_with(text, &[]).unwrap_or_else(|error| panic!("{error}")).probes()[0].clone()
}

fn show(formula: &Formula) -> String {
    match formula {
        Formula::Constant(number) => number.to_string(),
        Formula::TargetValue(need) => format!("n{need}"),
        Formula::Argument(number) => format!("arg{number}"),
        Formula::Register(name) => name.clone(),
        Formula::Load { address, size } => format!("{size}[{}]", show(address)),
        Formula::Binary(arithmetic, left, right) => {
            let sign = ["+", "-", "*", "&", "|", "<<", ">>>", ">>"][*arithmetic as usize];
            format!("({}{sign}{})", show(left), show(right))
        }
    }
}

fn addresses(text: &str) -> String {
    let address = |read: &Read| read.address.as_ref().map_or("?".into(), show);
    probe(text).reads.iter().map(address).collect::<Vec<_>>().join(" ")
}

#[test]
fn addresses_are_followed_to_their_sources() {
    const PRELUDE: &str = "global g, table
        function field(p, n) { return user_long(p + 8 * n) }
        function last(p) { return p ? last(user_long(p)) : 0 }
        probe alias = process.f { base = 16 }";
    for (body, expected) in [
        ("user_string($a + 4 - 1)", "(n0+3)"),
        ("user_long(user_uint32(pointer_arg(2)))", "arg2 4[arg2]"),
        ("user_long(int_arg(1)); user_long(uint_arg(1))", "((arg1<<32)>>32) ((arg1<<32)>>>32)"),
        ("user_long(user_short(8))", "8 ((2[8]<<48)>>48)"),
        ("user_long(register(\"rsp\") & ~7)", "(rsp&-8)"),
        ("user_long($a ? $b : 8)", "n1 8"),
        ("user_long(@choose_defined($a, $b))", "n0 n1"),
        ("if ($a) p = $b; else p = 8; user_long(p)", "8 n1"),
        ("if ($a) p = $b; user_long(p)", "0 n1"),
        ("p = $a; p = user_long(p); user_long(p)", "n0 8[n0]"),
        ("user_long(base)", "16"),
        ("user_string(field($a, 1)); field($b, 0)", "(n0+8) n1 8[(n0+8)]"),
        ("for (i = 0; i < 3; i++) user_char($a + i)", "n0 (n0+1) (n0+2)"),
        ("while (g) { p = $a; user_long(p) } user_long(p)", "n0 0 n0"),
        ("try { p = 8; error(\"\"); p = 16 } catch { user_long(p) }", "0 8 16"),
        ("for (i = 0; i < $n; i++) user_char($a + i)", "?"),
        ("for (i = 0; i < 1000; i++) user_char($a + i)", "?"),
        ("for (p = $a; p; p = user_long(p)) {}", "?"),
        ("last($a)", "?"),
        ("user_long(g); user_long(table[1]); user_long($a / 2); user_long(tid())", "? ? ? ?"),
        ("p = 8; foreach (p in table) user_long(p)", "?"),
        ("user_long(@entry($a))", "?"),
        ("user_long($a[g])", "?"),
    ] {
        let text = format!("{PRELUDE} probe alias.return {{ {body} }}");
        assert_eq!(addresses(&text), expected, "{body}");
    }
}

#[test]
fn reads_have_their_extents_and_times() {
    let text = r#"function name(p) { return user_string(p) } probe process.f.return {
        print(@entry(name($a)), name($a), user_string_n($a, 4 + 1), user_string_n($a, $n))
        printf("%d %.*M %.*m %m", user_short($a), 7, $a, $n, $a, $a) }"#;
    let reads: Vec<_> = probe(text).reads.iter().map(|read| (read.extent, read.at_entry)).collect();
    use Extent::*;
    let later = [
        Text(None),
        Text(Some(5)),
        Text(None),
        Integer(2),
        Bytes(Some(7)),
        Bytes(None),
        Bytes(Some(1)),
    ];
    assert_eq!(reads[0], (Text(None), true));
    assert_eq!(reads[1..], later.map(|extent| (extent, false)));
}

#[test]
fn needs_keep_the_formulas_of_all_their_inputs() {
    let text = r#"global g function next_of(p) { return @cast(p, "node")->next }
        function size_of(p) { return @cast(p, "node")->size } probe process.f {
        print($a[1][g], $a[$b][2], size_of($b), size_of(8), next_of(next_of($b))) }"#;
    let input = |formulas: &Vec<_>| formulas.iter().map(show).collect::<Vec<_>>().join(",");
    let inputs = |need: &TargetValue| need.inputs.iter().map(input).collect::<Vec<_>>();
    let found: Vec<_> = probe(text).needs.iter().map(inputs).collect();
    assert_eq!(found, [vec!["1,n1", ""], vec![], vec![""], vec!["n1,8"]]);
}

#[test]
fn arguments_and_registers_are_listed() {
    let known = probe(
        r#"function a(n) { return int_arg(n) } probe process.f { a(8); a(2); register("rax") }"#,
    );
    assert_eq!((known.arguments, known.registers), (vec![2, 8], vec![Some("rax".into())]));
    let unknown = probe("probe process.f { int_arg($n); register(execname()) }");
    assert_eq!((unknown.arguments, unknown.registers), (vec![1, 2, 3, 4, 5, 6], vec![None]));
}

#[test]
fn what_is_too_large_to_follow_is_unknown() {
    let doubled = "p += p; ".repeat(100);
    assert_eq!(addresses(&format!("probe process.f {{ p = $a; {doubled} user_long(p) }}")), "?");
    let loops: String = (0..30).map(|n| format!("for (i{n} = 0; i{n} < 50; i{n}++) ")).collect();
    assert_eq!(addresses(&format!("probe process.f {{ {loops} user_long(i0) }}")), "?");
    let link = |n| format!("function f{n}(p) {{ f{0}(p); f{0}(p + 1) }}", n + 1);
    let chain: String = (0..2000).map(link).collect();
    let text = format!("{chain} function f2000(p) {{ user_long(p) }} probe process.f {{ f0(1) }}");
    assert_eq!(addresses(&text), "?");
    let many = "for (i = 0; i < 60; i++) user_char(i); ".repeat(5);
    let reads = probe(&format!("probe process.f {{ {many} }}")).reads;
    assert_eq!((reads.len(), &reads[240].address), (241, &None));
}
