//! Joins the stacks of allocations: by their functions, and by the place in the program that asked.

use super::{HeapSummary, HeapTotals};
use crate::own_code::OwnCode;
use rustc_hash::FxHashMap;
use tracewright_recording::{FrameId, FunctionId, Location, Recording, StackId};

/// The C library's functions that fill its own caches, which it keeps until the end.
const CACHE_FILLERS: &str = "_IO_file_doallocate _IO_wfile_doallocate setlocale newlocale _nl_ \
    __gconv_ __tzfile_ tzset __tz_convert __nss_ nss_ _dl_ allocate_dtv __dcigettext __libc_dlopen";
/// How the names of the allocators' libraries and inner functions start.
const ALLOCATORS: &str = "libjemalloc libmimalloc libtcmalloc je_ _rjem_ jemalloc_ malloc_init \
    mi_ _mi_ tcmalloc:: TCMalloc MmapSysAllocator::";

/// The blocks that were asked for at one place.
pub struct HeapPlace {
    /// The program's own frame, or the innermost if it has none. `None` for a stack with no frames.
    pub frame: Option<(FrameId, Location)>,
    /// The program's wrapper of the allocator that it has called, such as `xmalloc`.
    pub wrapper: Option<FunctionId>,
    /// Whether the blocks are the runtime's own, such as a buffer of stdio's, and so are no leaks.
    pub is_runtimes: bool,
    /// What became of them.
    pub totals: HeapTotals,
}

fn starts_with_any(list: &str, name: &str) -> bool {
    let name = name.trim_start_matches("__GI_");
    list.split(' ').any(|start| name.starts_with(start))
}

/// Whether an allocator has made this mapping for itself, outside any of its hooked functions.
pub(super) fn is_in_allocator(recording: &Recording, stack: StackId) -> bool {
    let Recording { definitions, names, .. } = recording;
    recording.locations(stack).any(|(frame, at)| {
        starts_with_any(ALLOCATORS, &definitions.module(definitions.frame(frame).module).name())
            || starts_with_any(ALLOCATORS, names.source_name(at.function))
    })
}

/// Whether a function's own name suggests that it only passes a request for memory on.
fn is_wrapper(name: &str) -> bool {
    let own = name.rsplit("::").next().unwrap_or(name).to_lowercase();
    let own = own.split(['(', '<']).next().unwrap_or_default();
    ["malloc", "calloc", "realloc", "strdup"].iter().any(|word| own.contains(word))
        || ["alloc", "alloc_zeroed", "allocate"].contains(&own)
}

fn place_of(recording: &Recording, own: &OwnCode, stack: StackId) -> HeapPlace {
    let names = &recording.names;
    let mut place =
        HeapPlace { frame: None, wrapper: None, is_runtimes: false, totals: <_>::default() };
    let mut outermost_wrapper = None;
    for (frame, at) in recording.locations(stack) {
        let name = names.source_name(at.function);
        if !own.has(at.function) {
            let is_loaders = || {
                recording
                    .definitions
                    .module(names.function(at.function).module)
                    .name()
                    .starts_with("ld-linux")
            };
            place.is_runtimes |= outermost_wrapper.is_none()
                && (starts_with_any(CACHE_FILLERS, name) || is_loaders());
        } else if is_wrapper(name) {
            outermost_wrapper = Some((frame, *at));
        } else {
            let wrapper = outermost_wrapper.map(|(_, at)| at.function);
            return HeapPlace { frame: Some((frame, *at)), wrapper, ..place };
        }
    }
    let innermost = recording.locations(stack).next().map(|(frame, at)| (frame, *at));
    HeapPlace { frame: outermost_wrapper.or(innermost), ..place }
}

/// Joins the stacks that have the same key. The first of each group gives its place.
fn join<K: Eq + std::hash::Hash>(
    recording: &Recording,
    summary: &HeapSummary,
    key_of: impl Fn(StackId, &HeapPlace) -> K,
) -> Vec<(StackId, HeapPlace)> {
    let own = OwnCode::of(recording);
    let mut indices = FxHashMap::default();
    let mut groups = Vec::new();
    for &(stack, totals) in &summary.stacks {
        let place = place_of(recording, &own, stack);
        let index = *indices.entry(key_of(stack, &place)).or_insert(groups.len());
        groups.extend((index == groups.len()).then_some((stack, place)));
        groups[index].1.totals += totals;
    }
    groups
}

/// A row for each line of the program that has asked for memory, in no order. Without lines, it is for
/// each function.
pub fn heap_places(recording: &Recording, summary: &HeapSummary) -> Vec<HeapPlace> {
    let groups =
        join(recording, summary, |_, it| (it.frame.map(|(_, at)| at), it.wrapper, it.is_runtimes));
    groups.into_iter().map(|(_, place)| place).collect()
}

/// A row for each series of functions that has led to an allocation, with one of its stacks.
pub fn heap_paths(recording: &Recording, summary: &HeapSummary) -> Vec<(StackId, HeapPlace)> {
    join(recording, summary, |stack, _| {
        let functions: Vec<_> = recording.locations(stack).map(|(_, at)| at.function).collect();
        (functions, recording.definitions.stacks.end(stack))
    })
}
