//! `inner` is called 100 times, and panics in 10 of them.

#[inline(never)]
fn inner(n: u32) -> u32 {
    assert!(!n.is_multiple_of(10));
    std::hint::black_box(n)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let sum: u32 = (0..100).flat_map(|n| std::panic::catch_unwind(|| inner(n))).sum();
    println!("{sum}");
}
