//! Which native frames are the interpreter's own, and which of those are calls of its loop.

use super::Interpreter;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_channel::python::LOOP_SYMBOL;
use tracewright_unwind::Frame as RawFrame;

/// A function that the loop jumps into from so many places is a part of it.
const LEAST_JUMPS: usize = 8;
/// The loop has less than 200 KiB of code.
const MAX_LOOP_SIZE: u64 = 1 << 20;

/// What is known of one interpreter's module.
pub struct NativeCode {
    /// The ELF addresses of the loop, and of the parts that the compiler has split off it.
    loops: Vec<Range<u64>>,
    /// The module is CPython alone, and no program that has linked it in.
    is_pure: bool,
    main: Range<u64>,
}

impl NativeCode {
    pub fn of(interpreter: &Interpreter) -> Self {
        let symbols = &interpreter.cpython().symbols;
        let name = interpreter.file.binary.path().file_name().unwrap_or_default().to_string_lossy();
        let mut code = Self {
            loops: Vec::new(),
            is_pure: name.starts_with("python") || name.starts_with("libpython"),
            main: symbols.find("main").unwrap_or_default(),
        };
        symbols.find(LOOP_SYMBOL).into_iter().for_each(|range| code.add_loop(range, interpreter));
        code
    }

    fn add_loop(&mut self, range: Range<u64>, interpreter: &Interpreter) {
        let others = parts_split_off(&range, interpreter);
        self.loops.push(range);
        self.loops.extend(others);
    }

    /// The frame has been found to hold what a call of the loop links. Its function need not have the
    /// loop's name: it may have no symbol, or may have inlined the loop.
    pub fn learn_loop(&mut self, frame: &RawFrame, interpreter: &Interpreter) {
        let address = interpreter.address_of(frame).filter(|_| !self.is_loop(frame, interpreter));
        if let Some(range) = address.and_then(|it| function_at(it, interpreter)) {
            self.add_loop(range, interpreter);
        }
    }

    /// How far into a part of the loop a frame is, if it is in one.
    pub fn offset_in_loop(&self, frame: &RawFrame, interpreter: &Interpreter) -> Option<u64> {
        let address = interpreter.address_of(frame)?;
        self.loops.iter().find(|range| range.contains(&address)).map(|range| address - range.start)
    }

    pub fn is_loop(&self, frame: &RawFrame, interpreter: &Interpreter) -> bool {
        self.offset_in_loop(frame, interpreter).is_some()
    }

    pub fn is_interpreters(&self, frame: &RawFrame, interpreter: &Interpreter) -> bool {
        interpreter.address_of(frame).is_some_and(|address| match self.is_pure {
            true => !self.main.contains(&address),
            false => {
                self.is_loop(frame, interpreter)
                    || interpreter.cpython().symbols.has_code_at(address).unwrap_or(true)
            }
        })
    }
}

fn function_at(address: u64, interpreter: &Interpreter) -> Option<Range<u64>> {
    let range = interpreter.file.table().function_range(ElfAddress(address))?;
    Some(range.start.0..range.end.0)
}

/// GCC moves the code that seldom runs elsewhere, and stripping leaves that no name. The jumps to it show
/// where it is. Other bytes that look like a jump hardly ever lead to one function.
fn parts_split_off(function: &Range<u64>, interpreter: &Interpreter) -> Vec<Range<u64>> {
    let binary = &interpreter.file.binary;
    if binary.arch() != Arch::X86_64 {
        return Vec::new();
    }
    let size = function.end.saturating_sub(function.start).min(MAX_LOOP_SIZE);
    let code = binary.read_up_to(ElfAddress(function.start), size);
    let mut jumps = FxHashMap::<Range<u64>, usize>::default();
    for (offset, window) in (0..).zip(code.array_windows()) {
        let &([0x0f, 0x80..=0x8f, a, b, c, d] | [_, 0xe9, a, b, c, d]) = window else { continue };
        let next = function.start.wrapping_add(offset + 6);
        let target = next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        let part =
            (!function.contains(&target)).then(|| function_at(target, interpreter)).flatten();
        // A jump to a function's start is a tail call.
        part.into_iter()
            .filter(|it| it.start != target)
            .for_each(|it| *jumps.entry(it).or_default() += 1);
    }
    jumps.into_iter().filter(|&(_, count)| count >= LEAST_JUMPS).map(|(part, _)| part).collect()
}
