//! The user's functions that cost the most, which a summary shows beside the hottest leaves.

use crate::own_code::OwnCode;
use crate::profile::Profile;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_recording::{FunctionId, Recording};
use tracewright_sort::SharedSort;

/// The list is worth showing if `--own-code` moves over one part in this many of the weight.
const NOTABLE: u64 = 10;

/// The user's functions by the self value that they have under `--own-code`, largest first. It is
/// empty if that would hardly differ from the plain profile.
///
/// This looks only at the inner end of each stack, so it is much quicker than shaping.
pub fn own_leaders(recording: &Recording, profile: &Profile) -> Vec<(FunctionId, u64)> {
    let own = OwnCode::of(recording);
    let mut values = FxHashMap::<FunctionId, u64>::default();
    let mut moved: u64 = 0;
    for (stack, weight) in profile.stacks() {
        let mut functions = recording.locations(stack).map(|(_, at)| at.function).enumerate();
        if let Some((distance, function)) = functions.find(|&(_, it)| own.has(it)) {
            let value = values.entry(function).or_default();
            *value = value.saturating_add(weight.value);
            moved = moved.saturating_add(if distance > 0 { weight.value } else { 0 });
        }
    }
    if moved <= profile.sum().value / NOTABLE {
        return Vec::new();
    }
    let mut leaders: Vec<_> = values.into_iter().collect();
    leaders.shared_sort_by_key(|&(function, value)| (Reverse(value), function));
    leaders
}
