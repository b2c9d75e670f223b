//! Runs random handlers on the fake host, which panics at a read that was not listed.

use crate::host::{compile_with, run};

/// `E` stands for an expression, `S` for a statement and `V` for a local.
const EXPRESSIONS: &[&str] = &[
    "V",
    "V",
    "V",
    "1",
    "3",
    "$x",
    "int_arg(2)",
    "uint_arg(1)",
    "V++",
    "(V = E)",
    "(V += E)",
    "(E + E)",
    "(E - E)",
    "(E * E)",
    "(E ^ E)",
    "(E | E)",
    "(E & E)",
    "(E << E)",
    "(E >> E)",
    "(E >>> E)",
    "(~E)",
    "!E",
    "(E < E)",
    "(E && E)",
    "(E || E)",
    "(E ? E : E)",
    "user_char(E)",
    "user_uint16(E)",
    "$x[E]",
    "(E / E)",
];
const LEAVES: usize = 9;
const STATEMENTS: &[&str] = &[
    "V = E;",
    "V = E;",
    "user_long(V);",
    "delete V;",
    "V = helper(E, E);",
    "{ S S }",
    "{ S S }",
    "if (E) S",
    "if (E) S else S",
    "try { S S } catch { S }",
    "if (E) next;",
    "for (i = 0; i < 3 && fuel++ < 99; i++) { S if (E) continue; S }",
    "for (V = 0; V < 3; V++) { if (fuel++ > 99) break; S }",
    "while (fuel++ < 99 && fuel % 7) { S if (E) break; S }",
];
const SIMPLE_STATEMENTS: usize = 5;

struct Generator(u64);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn fill(&mut self, template: &str, depth: usize) -> String {
        let fill_one = |letter| {
            let choices = match letter {
                'V' => &["a", "b", "c"],
                'E' if depth > 2 => &EXPRESSIONS[..LEAVES],
                'E' => EXPRESSIONS,
                'S' if depth > 2 => &STATEMENTS[..SIMPLE_STATEMENTS],
                'S' => STATEMENTS,
                _ => return letter.to_string(),
            };
            let choice = self.pick(choices);
            self.fill(choice, depth + 1)
        };
        template.chars().map(fill_one).collect()
    }
}

#[test]
fn every_read_of_a_random_handler_was_listed() {
    const TEMPLATE: &str = "global fuel
        function helper(p, q) { if (p & 1) return user_int(q); if (q & 2) return p - q }
        probe process.f { a = 1; b = $x; c = 2; try { S S S } catch {} user_long(a) user_int(b) user_short(c) }";
    let mut generator = Generator(1);
    let mut known = 0;
    let mut unknown = 0;
    for _ in 0..5000 {
        let text = generator.fill(TEMPLATE, 0);
        let script = compile_with(&text, &[]).unwrap_or_else(|error| panic!("{error}"));
        let is_known = script.probes()[0].reads.iter().all(|read| read.address.is_some());
        *(if is_known { &mut known } else { &mut unknown }) += 1;
        run(script).1.unwrap();
    }
    assert!(known > 1000 && unknown > 1000, "{known} known and {unknown} unknown");
}
