//! Threads that talk, panic and start a child.

use std::process::Command;
use std::sync::mpsc;
use std::{panic, thread};

fn main() {
    panic::set_hook(Box::new(|_| println!("panicked")));
    let (sender, receiver) = mpsc::sync_channel(1);
    let producer = thread::spawn(move || {
        (0..1000u64).for_each(|number| sender.send(number).unwrap());
        panic!("on purpose");
    });
    let sum: u64 = receiver.iter().sum();
    println!("{} {}", producer.join().is_err(), sum);
    assert!(Command::new("seq").arg("3").status().unwrap().success());
}
