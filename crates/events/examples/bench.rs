//! The Rust side of `cargo xtask bench matrix`. It fires what `tests/programs/bench/events.c` does.
//!
//! Usage: `bench macros|layer|idle integers|string|span COUNT THREADS`. `idle` fires as `layer` does,
//! into a layer that does nothing, and so shows what `tracing` costs by itself.

use std::time::Instant;
use tracewright_events::{event, span};
use tracing::subscriber::set_global_default;
use tracing_subscriber::layer::{Identity, SubscriberExt};

const PATHS: [&str; 4] =
    ["/", "/cart/checkout", "/static/images/logo.png", "/api/v2/orders?status=open&page=3"];

/// Twelve bits with no short period, so that the values do not compress to nothing.
fn scatter(id: u64) -> i32 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = id.wrapping_mul(GOLDEN_RATIO);
    ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO) >> 52) as i32
}

fn path_of(id: u64) -> &'static str {
    PATHS[scatter(id) as usize % 4]
}

fn fire(interface: &str, kind: &str, count: u64) {
    let ids = 0..count;
    match (interface, kind) {
        ("macros", "integers") => {
            ids.for_each(|id| event!(bench::integers, id, size = scatter(id)))
        }
        ("macros", "string") => ids.for_each(|id| event!(bench::string, id, path = path_of(id))),
        ("macros", "span") => ids.for_each(|id| {
            let _span = span!(bench::span, id);
        }),
        ("layer" | "idle", "integers") => ids.for_each(|id| {
            tracing::info!(name: "integers", target: "bench", id, size = scatter(id));
        }),
        ("layer" | "idle", "string") => ids.for_each(|id| {
            tracing::info!(name: "string", target: "bench", id, path = path_of(id));
        }),
        ("layer" | "idle", "span") => ids.for_each(|id| {
            let _span = tracing::info_span!(target: "bench", "span", id).entered();
        }),
        _ => panic!("there is no `{interface} {kind}`"),
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, interface, kind, count, threads] = &arguments[..] else {
        panic!("usage: bench INTERFACE KIND COUNT THREADS")
    };
    let count: u64 = count.parse().expect("COUNT is a number");
    let threads: usize = threads.parse().expect("THREADS is a number");
    let registry = tracing_subscriber::registry();
    let installed = match interface.as_str() {
        "idle" => set_global_default(registry.with(Identity::new())),
        _ => set_global_default(registry.with(tracewright_events::layer())),
    };
    installed.expect("it is the first");

    event!(bench::ready);
    let time_one = || {
        let start = Instant::now();
        fire(interface, kind, count);
        start.elapsed().as_secs_f64()
    };
    let seconds: f64 = std::thread::scope(|scope| {
        let all: Vec<_> = (0..threads).map(|_| scope.spawn(time_one)).collect();
        all.into_iter().map(|thread| thread.join().expect("it does not panic")).sum()
    });
    println!("ns each: {}", seconds * 1e9 / (count * threads as u64) as f64);
}
