use super::gdb::stops;
use crate::support::built;

#[test]
fn classes_agree_with_gdb() {
    for compiler in
        ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2", "g++ -O0 -fdebug-types-section"]
    {
        let scratch =
            built(&format!("{compiler} -g -fPIE -pie $PROGRAMS/values/classes.cpp -o program"));
        let asked = "price is_cash side.left side.same this->same this->right this->root same \
            this->level_now shop::level shop::back::level shop::Till::opened";
        let places = [("*'shop::Till::ring'", ""), ("classes.cpp@ring", asked)];
        let [mut entry, mut inside] = stops(&scratch, "program", compiler, places);
        entry.expect(
            "price -99; is_cash 1; side->root 1; side->same 20; this->same 30; right 3
             level 4; back::level 5; stock 6; opened 7; Till::opened 7",
        );
        assert_eq!(entry.names(), "this:ptr price:i32 side:ptr is_cash:bool");
        inside.agree_with_gdb(12);
    }
}

#[test]
fn rust_agrees_with_gdb() {
    for level in [0, 2] {
        let compiler = format!("rustc -g --edition 2024 -C opt-level={level}");
        let scratch = built(&format!("{compiler} $PROGRAMS/values/owned.rs -o program"));
        let asked = "count order.id text.length numbers[1] owned::LIMIT";
        let places = [("*owned::take", ""), ("owned.rs@take", asked)];
        let [mut entry, mut inside] = stops(&scratch, "program", &compiler, places);
        entry.expect("count -7; order->id 9; LIMIT -5");
        let mut is_late = |name| entry.symbolizer.is_readable_only_after_prologue(entry.spot, name);
        assert_eq!([is_late("count"), is_late("text")], [false, level == 0]);
        entry.expect(if level == 0 { "text$ unknown: the prologue*" } else { "text$ 'words'" });
        inside.agree_with_gdb(5);
        inside.expect(
            "count -14; text$ 'words'; numbers$ [10, 20]; order->name$ 'tea'; order->lines[1] -2
             order->lines$ [1, -2, 3, 4, 5, ...]; order->pair->__1 -2; order->boxed->__1 4
             order->shapes$$ [Dot{}, Circle{__0=8}, Box{wide=-1, high=2}]
             order->some$ Some{__0=97}; order->none$ None{}; order->some->Some misfit: what an enum*",
        );
    }
}
