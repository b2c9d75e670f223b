//! Tests find lines by the words in their comments.

use std::hint::black_box;

#[inline(always)]
fn twice(x: usize) -> usize {
    black_box(x) * 2
}

#[inline(never)]
fn total(count: usize) -> usize {
    let sum = twice(count);
    println!("{sum}"); // prints
    twice(sum)
}

fn main() {
    black_box(total(std::env::args().count()));
}
