use crate::support::sh;

#[test]
fn values_arrive_with_and_without_optimisation_and_only_while_on() {
    check_values(&["-g", "-O -Ccodegen-units=16"]);
}

fn check_values(profiles: &[&str]) {
    let expected = "\
[Some(()), Some(())]
span DEBUG kinds outer turn=1
event INFO kinds bare
event INFO kinds numbers a=ffffffffffffffff b=ffff c=2 type=3 e=ffff f=3fc00000 \
g=c000000000000000 h=1 i=0 j=01000000000000000000000000000000 turn=2
event WARNING kinds texts a=tea b=pot c=cup d=/x e=null f=y g=é
event INFO kinds lists a=0102 b=01000000feffffff c=0100 d=0100
event INFO kinds named a=ffffffffffffffff b=0
event INFO kinds generic value=4
event INFO kinds generic value=four
event INFO kinds fallible n=5
[Some(()), None]
event INFO kinds awaited word=borrowed n=6
span INFO kinds thrower
span INFO kinds tidy
leave 3 unwound=0
leave 2 unwound=1
leave 1 unwound=0
[Some(()), Some(())]
2 evaluations
";
    for flags in profiles {
        // Unbuffered, so that C's lines and Rust's keep their order.
        let output = sh(&format!(
            "gcc -c $SOURCES/mock_agent.c; events
             rust {flags} $SOURCES/fields.rs -Clink-arg=mock_agent.o; stdbuf -o0 ./fields"
        ));
        assert_eq!(output, expected, "{flags}");
    }
}

#[test]
fn a_cdylib_keeps_its_sites_to_itself() {
    let output = sh(r#"events
        echo '#[unsafe(no_mangle)] extern "C" fn f() { tracewright_events::event!(a::b, n = 9); }' > f.rs
        rust -O --crate-type cdylib f.rs
        echo 'void f(void), mock_switch(int); int main(void) { mock_switch(1); f(); }' > main.c
        gcc main.c $SOURCES/mock_agent.c ./libf.so; ./a.out; nm -Dj --defined-only libf.so"#);
    assert_eq!(output, "event INFO a b n=9\nf\n");
}

mod long_tier {
    #[test]
    fn values_arrive_under_link_time_optimisation() {
        super::check_values(&["-O -Clto"]);
    }
}
