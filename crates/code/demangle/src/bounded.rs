//! Text of a limited size. Back-references let a short symbol expand exponentially.

use std::fmt::{self, Write};

const MAX_NAME_SIZE: usize = 64 << 10;

#[derive(Default)]
pub struct Bounded(pub String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_SIZE {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_taken_up_to_the_limit_and_no_further() {
        let mut text = Bounded("x".repeat(MAX_NAME_SIZE - 2));
        assert!(text.write_str("abc").is_err());
        assert!(text.write_str("ab").is_ok());
        assert_eq!(text.0.len(), MAX_NAME_SIZE);
    }
}
