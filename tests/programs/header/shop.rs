//! As shop.c.
use tracewright_events::{enum_field, event};

enum State {
    Lost = -5,
    Paid = 3,
}
enum_field!(State { Lost, Paid });

fn main() {
    let mut evaluations = 0;
    let mut next = || {
        evaluations += 1;
        evaluations
    };
    let (item, note) = (String::from("teapot"), c"hot".to_owned());
    event!(shop::order, id = -7 * next(), item = item[..3], note, state = State::Paid);
    println!("{evaluations} evaluations");
}
