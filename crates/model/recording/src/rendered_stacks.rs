//! Keeps the bytes that stacks are written as, since most records repeat an earlier one's stack.

use crate::StackId;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// At this many bytes, all are forgotten.
const MAX_BYTES: usize = 16 << 20;

/// A cache of bounded size, for one recording and one way of writing its stacks.
#[derive(Default)]
pub struct RenderedStacks {
    bytes: Vec<u8>,
    places: FxHashMap<StackId, Range<usize>>,
}

impl RenderedStacks {
    /// Appends the stack to `out`. If it is not known, `render` is called to append it to a buffer.
    pub fn put(&mut self, out: &mut Vec<u8>, stack: StackId, render: impl FnOnce(&mut Vec<u8>)) {
        let Self { bytes, places } = self;
        if bytes.len() > MAX_BYTES {
            bytes.clear();
            places.clear();
        }
        let place = places.entry(stack).or_insert_with(|| {
            let start = bytes.len();
            render(bytes);
            start..bytes.len()
        });
        out.extend_from_slice(&bytes[place.clone()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_is_rendered_again_only_after_the_cache_has_filled() {
        let mut stacks = RenderedStacks::default();
        let mut out = Vec::new();
        for (stack, text) in [(1, "a"), (2, "b"), (1, "c")] {
            stacks.put(&mut out, StackId(stack), |bytes| bytes.extend(text.as_bytes()));
        }
        stacks.put(&mut Vec::new(), StackId(3), |bytes| bytes.resize(MAX_BYTES + 1, 0));
        stacks.put(&mut out, StackId(1), |bytes| bytes.push(b'd'));
        assert_eq!(out, b"abad");
    }
}
