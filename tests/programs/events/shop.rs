use tracewright_events::{event, span};

#[inline(never)]
fn checkout(cart: u64) {
    let _span = span!(shop::checkout, cart = cart);
    event!(shop::order, id = -7i32, item = String::from("tea"), price = 1.5);
    assert!(cart < 2);
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    checkout(1);
    std::panic::catch_unwind(|| checkout(2)).unwrap_err();
}
