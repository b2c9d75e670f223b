//! Every macro and kind of field, against the mock agent.
#![deny(warnings)]

use std::ffi::c_int;

unsafe extern "C" {
    safe fn mock_switch(is_on: c_int);
}

#[forbid(unsafe_code)]
mod user {
    use std::borrow::Cow;
    use std::path::Path;
    use std::task::{Context, Waker};
    use tracewright_events::{Field, Hex, enum_field, event, span};

    enum State {
        Broken = -1,
        Idle,
    }
    enum_field!(State { Broken, Idle });

    #[inline(always)]
    fn generic<T: Field>(value: T) {
        event!(kinds::generic, value);
    }

    fn fallible(text: &str) -> Option<()> {
        event!(kinds::fallible, n = text.parse::<u8>().ok()?);
        Some(())
    }

    struct Tidy;

    impl Drop for Tidy {
        fn drop(&mut self) {
            let _span = span!(kinds::tidy);
        }
    }

    fn sendable(future: impl Future + Send) {
        let _ = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()));
    }

    pub fn fire(evaluations: &mut u32) {
        let mut next = || {
            *evaluations += 1;
            *evaluations
        };
        let _span = span!(level: DEBUG, kinds::outer, turn = next());
        event!(kinds::bare);
        event!(kinds::numbers, a = -1i8, b = u16::MAX, c = 2, r#type = 3usize, e = Hex(-1i16),
            f = 1.5f32, g = -2.0, h = true, i = std::ptr::null::<u8>(), j = 1u128, turn = next(),);
        event!(level: WARNING, kinds::texts, a = "tea", b = String::from("pot"), c = c"cup",
            d = Path::new("/x"), e = None::<&str>, f = Some(Cow::from("y")), g = 'é');
        event!(kinds::lists, a = b"\x01\x02", b = vec![1, -2], c = [true, false][..], d = &&[Hex(1u16)]);
        event!(kinds::named, a = State::Broken, b = State::Idle);
        generic(4u8);
        generic("four");
        println!("{:?}", [fallible("5"), fallible("five")]);
        let word = String::from("borrowed");
        sendable(async { event!(kinds::awaited, word = word.as_str(), n = async { 6 }.await) });
        let _ = std::panic::catch_unwind(|| {
            let _span = span!(kinds::thrower);
            let _tidy = Tidy;
            std::panic::resume_unwind(Box::new(()));
        });
    }
}

fn main() {
    let mut evaluations = 0;
    for is_on in [0, 1, 0] {
        mock_switch(is_on);
        user::fire(&mut evaluations);
    }
    println!("{evaluations} evaluations");
}
