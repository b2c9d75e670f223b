//! A stable sort whose code all element types share.
//!
//! The standard library compiles about 10 kB of code for each call of its sorts, and together those
//! were an eighth of our own crates' build. This one makes an indirect call for each comparison
//! instead. Use it for lists that are short or sorted once, and the standard ones on hot paths.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

use std::cmp::Ordering;

/// Like the slice's own `sort`, `sort_by` and `sort_by_key`.
pub trait SharedSort<T> {
    /// Sorts by a comparison, and keeps equal items in their order.
    fn shared_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    /// Sorts by a key, and keeps equal items in their order.
    fn shared_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.shared_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    /// Sorts by the items' own order.
    fn shared_sort(&mut self)
    where
        T: Ord,
    {
        self.shared_sort_by(T::cmp);
    }
}

impl<T> SharedSort<T> for [T] {
    fn shared_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let sources = sorted_indices(self.len(), &|a, b| compare(&self[a], &self[b]));
        permute(sources, &mut |a, b| self.swap(a, b));
    }
}

fn sorted_indices(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices: Vec<_> = (0..length).collect();
    indices.sort_by(|&a, &b| compare(a, b));
    indices
}

/// Brings the item that was at `sources[i]` to `i`, one cycle of the permutation at a time.
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut place = start;
        while sources[place] != start {
            let source = std::mem::replace(&mut sources[place], place);
            swap(place, source);
            place = source;
        }
        // A place that is its own source is done.
        sources[place] = place;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_list_comes_out_as_the_standard_stable_sort_leaves_it() {
        const KEYS: u32 = 4;
        for length in 0..=7 {
            for choice in 0..KEYS.pow(length) {
                let key_at = |place| choice / KEYS.pow(place) % KEYS;
                let mut ours: Vec<_> = (0..length).map(|place| (key_at(place), place)).collect();
                let mut standard = ours.clone();
                ours.shared_sort_by_key(|&(key, _)| key);
                standard.sort_by_key(|&(key, _)| key);
                assert_eq!(ours, standard);
            }
        }
    }
}
