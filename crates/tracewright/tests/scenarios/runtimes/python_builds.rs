//! CPython inside another program, and versions that cannot be read.

use super::shop::Shop;
use crate::lab::{Lab, strings};

#[test]
fn an_interpreter_that_is_linked_in_leaves_its_hosts_frames() {
    let shop = Shop::new("./host");
    shop.lab.sh(
        "config=/usr/bin/python3-config; test -x $config || config=$(ls /usr/bin/*-python3-config)
         gcc -O2 -g -no-pie $($config --includes) $PROGRAMS/runtimes/embed.c -o host -Wl,-E \
             $($config --configdir)/libpython3.[0-9][0-9].a -lm -lz -lexpat",
    );
    shop.record("", "callbacks 0.2");
    assert!(shop.callback_share() > 0.0);
    let stack = strings(&shop.records_in("sample", "Cart.tax", 10)[0]["stack"]).join(" ");
    assert!(stack.contains("spin Cart.tax callbacks <module> run_plugin main"), "{stack}");
}

#[test]
fn an_unknown_version_keeps_its_native_stacks() {
    let lab = Lab::new();
    lab.write(
        "future.c",
        "#include <time.h>
         const unsigned long Py_Version = 0x036300f0;
         char _PyRuntime[4096];
         __attribute__((noinline)) void PyEval_EvalFrameEx(void) { while (clock() < 100000) {} }
         int main(void) { PyEval_EvalFrameEx(); }",
    );
    lab.fails(
        "gcc -O1 -rdynamic future.c -o future; tracewright record -- ./future",
        0,
        &["CPython 3.99"],
    );
    assert_eq!(lab.stacks_from("PyEval_EvalFrameEx", "")[0].0[1], "main");
}
