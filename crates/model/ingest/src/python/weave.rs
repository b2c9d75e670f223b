//! Finds the native frame that runs each group of Python's frames.

use super::{Interpreter, NativeCode, NativeStack};
use tracewright_recording::FrameId;

/// The frames that one call of the interpreter's loop is running.
#[derive(Default)]
pub struct Call {
    /// Innermost first.
    pub frames: Vec<FrameId>,
    /// The address of its entry frame, which is on the C stack since 3.12. It is 0 if there is none.
    pub entry: u64,
    /// The address of its `_PyCFrame`, or 0. Only the innermost call's is known.
    pub cframe: u64,
}

/// Returns the depth of the native frame that each call's frames go just inside. That is past the last one
/// if the native stack was cut before it. `shares_base` says that both stacks reach the same first call.
pub fn places(
    native: &NativeStack,
    calls: &[Call],
    shares_base: bool,
    interpreter: &Interpreter,
    code: &mut NativeCode,
) -> Vec<usize> {
    let frames = native.frames;
    // A stack that was walked by rules has no stack pointers.
    let holder_of = |address: u64, from: usize| {
        let mut pairs = frames.get(from..)?.array_windows();
        let depth = from + pairs.position(|[it, caller]| (it.sp..caller.sp).contains(&address))?;
        (address != 0 && interpreter.has(&frames[depth])).then_some(depth)
    };
    let mut from = 0;
    let by_entry =
        calls.iter().map(|call| holder_of(call.entry, from).inspect(|&depth| from = depth));
    let by_entry: Vec<_> = by_entry.collect();
    let by_cframe = calls.first().and_then(|call| holder_of(call.cframe, 0));
    for &depth in by_entry.iter().flatten().chain(&by_cframe) {
        code.learn_loop(&frames[depth], interpreter);
    }

    let is_loop = |&depth: &usize| code.is_loop(&frames[depth], interpreter);
    let loops: Vec<_> = (0..frames.len()).filter(is_loop).collect();
    // The innermost loop has no frames while it is entered or left. A generator that is thrown into links
    // a frame that has no loop. Counting from the outermost one is right in both cases.
    let surplus = match shares_base {
        true => loops.len().cast_signed() - calls.len().cast_signed(),
        false => by_cframe.map_or(0, |first| loops.partition_point(|&it| it < first).cast_signed()),
    };
    let without_loop = match shares_base {
        true => frames.iter().position(|it| interpreter.has(it)).unwrap_or(0),
        false => frames.len(),
    };
    let mut inner = 0;
    let place = |(index, known): (usize, Option<usize>)| {
        let counted = || loops.get(index.saturating_add_signed(surplus)).copied();
        inner = known.or_else(counted).unwrap_or(without_loop).max(inner);
        inner
    };
    by_entry.into_iter().enumerate().map(place).collect()
}
