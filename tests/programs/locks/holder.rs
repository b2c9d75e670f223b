//! As holder.c, with Rust's own locks. The visitors then wait, idly, for the end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Condvar, Mutex};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

struct Shop {
    is_closing: AtomicBool,
    till: Mutex<u64>,
    door: (Mutex<bool>, Condvar),
}

static SHOP: Shop =
    Shop { is_closing: AtomicBool::new(false), till: Mutex::new(0), door: (Mutex::new(false), Condvar::new()) };
static WAITED: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn hold_long() {
    let start = Instant::now();
    let _guard = SHOP.till.lock().unwrap();
    WAITED.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    sleep(Duration::from_millis(10));
}

#[inline(never)]
fn hold_briefly() {
    let start = Instant::now();
    let mut turns = SHOP.till.lock().unwrap();
    WAITED.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    *turns += 1;
}

fn visit() {
    while !SHOP.is_closing.load(Relaxed) {
        hold_briefly();
        sleep(Duration::from_millis(1));
    }
    drop(SHOP.door.1.wait_while(SHOP.door.0.lock().unwrap(), |is_open| !*is_open));
}

fn main() {
    scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(visit)));
        for _ in 0..30 {
            hold_long();
            sleep(Duration::from_millis(2));
        }
        SHOP.is_closing.store(true, Relaxed);
        sleep(Duration::from_millis(300));
        *SHOP.door.0.lock().unwrap() = true;
        SHOP.door.1.notify_all();
    });
    println!("30 {} {}", SHOP.till.lock().unwrap(), WAITED.load(Relaxed));
}
