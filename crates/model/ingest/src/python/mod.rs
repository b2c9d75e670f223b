//! Names Python's frames, and puts them in their places among the native ones.
//!
//! The walk itself is in [`tracewright_channel::python`]. Start reading here at [`PythonStacks::intern`].

mod codes;
mod cpython;
mod lines;
mod native;
mod qualify;
mod weave;

pub use cpython::Cpython;
pub(crate) use cpython::Interpreter;

use crate::extras::PythonEntry;
use crate::modules::Modules;
use crate::processes::Process;
use crate::{Extras, PythonCode};
use codes::Codes;
use native::NativeCode;
use rustc_hash::FxHashMap;
use tracewright_channel::extras::ending;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{FrameId, ModuleId, StackEnd, StackId, Writer};
use tracewright_unwind::Frame as RawFrame;
use weave::Call;

/// The loop has linked its frame by this many bytes into its code.
const PROLOGUE_SIZE: u64 = 256;

/// A native stack that has been unwound, and is to get Python's frames.
pub(crate) struct NativeStack<'a> {
    /// Innermost first.
    pub frames: &'a [RawFrame],
    pub end: StackEnd,
    /// The values of the innermost frame's registers, if they are known.
    pub registers: &'a [u64],
    /// The innermost frame is that of a probe, so the user has asked for it.
    pub starts_at_probe: bool,
}

#[derive(Default)]
pub(crate) struct PythonStacks {
    codes: Codes,
    /// For each module that is an interpreter.
    native_code: FxHashMap<ModuleId, NativeCode>,
    /// How many stacks have had Python's frames, and how many that ran Python's code have had none.
    with_frames: u64,
    without_frames: u64,
}

impl PythonStacks {
    pub fn define(&mut self, pid: u32, codes: Vec<PythonCode>) {
        codes.into_iter().for_each(|code| self.codes.define(pid, code));
    }

    pub fn forget_process(&mut self, pid: u32) {
        self.codes.forget_process(pid);
    }

    /// Returns the whole stack, or `None` if it has only its native frames.
    pub fn intern(
        &mut self,
        native: NativeStack,
        extras: Option<&Extras>,
        process: &Process,
        modules: &mut Modules,
        writer: &mut Writer,
    ) -> Option<StackId> {
        let interpreter = process.interpreter.as_ref()?;
        let code = self
            .native_code
            .entry(interpreter.module)
            .or_insert_with(|| NativeCode::of(interpreter));
        let extras = extras.filter(|it| it.has_python() && interpreter.cpython().layout.is_some());
        let Some(extras) = extras else {
            self.count_native(native.frames, interpreter, writer);
            return None;
        };
        self.with_frames += 1;
        extras.codes.iter().for_each(|code| self.codes.define(process.pid, code.clone()));
        let (entries, mut ended) = extras.python_walk();
        let is_half_linked = is_half_linked(&native, entries, ended, interpreter, code);
        let mut calls = vec![Call::default()];
        let mut frame = |key, position| self.codes.frame(key, position, process, modules, writer);
        if is_half_linked || add_calls(entries, interpreter, &mut frame, &mut calls).is_none() {
            ended = ending::TORN;
        }
        calls.pop_if(|call| call.frames.is_empty());
        let is_whole = ended == ending::WHOLE;
        // A greenlet starts without Python frames, on top of its parent's native ones.
        let is_in_greenlet = |frame: &RawFrame| {
            let file = process.space.region_at(frame.address).and_then(|it| it.file.as_ref());
            let name = file.and_then(|file| file.binary.path().file_name());
            name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"_greenlet"))
        };
        let shares_base = is_whole
            && native.end == StackEnd::Complete
            && !native.frames.iter().filter(|it| !interpreter.has(it)).any(is_in_greenlet);
        let places = weave::places(&native, &calls, shares_base, interpreter, code);

        let (end, kept) = match ended {
            ending::WHOLE => (native.end, native.frames.len()),
            _ => {
                let end = if ended == ending::TOO_DEEP {
                    StackEnd::TooDeep
                } else {
                    StackEnd::TornFrames
                };
                let innermost_loop =
                    native.frames.iter().position(|it| code.is_loop(it, interpreter));
                (end, places.last().copied().or(innermost_loop.map(|it| it + 1)).unwrap_or(0))
            }
        };
        let has_python = calls.iter().any(|call| !call.frames.is_empty());
        let mut calls = calls.iter().zip(places).rev().peekable();
        let mut stack = StackId::empty(end);
        for depth in (0..=kept).rev() {
            if let Some(&raw) = native.frames[..kept].get(depth) {
                let is_hidden = has_python
                    && !(native.starts_at_probe && depth == 0)
                    && code.is_interpreters(&raw, interpreter);
                let frame = modules.user_frame(writer, &process.space, raw, is_hidden);
                stack = writer.intern_stack(stack, frame);
            }
            while let Some((call, _)) = calls.next_if(|&(_, place)| place >= depth) {
                stack = call
                    .frames
                    .iter()
                    .rev()
                    .fold(stack, |stack, &it| writer.intern_stack(stack, it));
            }
        }
        Some(stack)
    }

    /// Accounts for a stack that has no Python frames.
    fn count_native(
        &mut self,
        frames: &[RawFrame],
        interpreter: &Interpreter,
        writer: &mut Writer,
    ) {
        let code = self.native_code.get_mut(&interpreter.module).expect("it has just been added");
        match interpreter.cpython().refusal(interpreter.file.binary.path()) {
            None => {
                self.without_frames +=
                    u64::from(frames.iter().any(|it| code.is_loop(it, interpreter)))
            }
            Some(warning) if frames.iter().any(|it| interpreter.has(it)) => writer.warn(warning),
            Some(_) => {}
        }
    }

    /// Warns if many stacks have run Python's code without showing it.
    pub fn finish(&self, writer: &mut Writer) {
        /// A few come before the kernel has been told of a new interpreter.
        const FEW: u64 = 20;
        let share = 100 * self.without_frames / (self.with_frames + self.without_frames).max(1);
        if self.without_frames > FEW && share >= 5 {
            writer.warn(Diagnostic::new(
                format!("{share}% of the stacks that run Python have only the interpreter's frames"),
                "the kernel reads Python's frames for root, with Linux 5.17 and BTF, though not at uprobes or \
                 kernel events; `--engine agent` reads them in any dynamic program that exports CPython's symbols",
            ));
        }
    }
}

/// Groups the frames by their calls from C. It returns `None` at a frame that makes no sense.
fn add_calls(
    entries: &[PythonEntry],
    interpreter: &Interpreter,
    frame: &mut dyn FnMut(u64, i32) -> Option<Option<FrameId>>,
    calls: &mut Vec<Call>,
) -> Option<()> {
    let minor = interpreter.cpython().minor();
    for &entry in entries {
        let call = calls.last_mut()?;
        let is_last = match entry {
            PythonEntry::Thread { cframe, .. } => {
                call.cframe = cframe;
                false
            }
            PythonEntry::Frame { key, position, flag } => {
                call.frames.extend(frame(key, position)?);
                // Before 3.11, each frame is a call of the loop. 3.11 marks those that are.
                minor < 11 || (minor == 11 && flag != 0)
            }
            PythonEntry::Entry { address } => {
                call.entry = address;
                true
            }
        };
        calls.extend(is_last.then(Call::default));
    }
    Some(())
}

/// In 3.11 and 3.12, the loop may link its `_PyCFrame` before it has filled that in. What is left there
/// from an earlier call can look like a stack.
fn is_half_linked(
    native: &NativeStack,
    entries: &[PythonEntry],
    ended: u8,
    interpreter: &Interpreter,
    code: &NativeCode,
) -> bool {
    let (Some(&PythonEntry::Thread { cframe, innermost }), [running, caller, ..]) =
        (entries.first(), native.frames)
    else {
        return false;
    };
    interpreter.cpython().layout.is_some_and(|layout| layout.is_frame_in_cframe != 0)
        && !running.is_return_address
        && (running.sp..caller.sp).contains(&cframe)
        && code.offset_in_loop(running, interpreter).is_some_and(|offset| offset < PROLOGUE_SIZE)
        // A whole walk is believed if it starts at the frame that the loop was given, which is in a register.
        && (ended != ending::WHOLE || !native.registers.contains(&innermost))
}

/// Reads `bytes` as a table of lines, and as source.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8]) {
    let scopes = qualify::Scopes::of(&String::from_utf8_lossy(bytes));
    for number in [0, 1, 2, 7, 300, u32::MAX] {
        _ = (9..=11).map(|minor| lines::line_at(minor, bytes, number, number)).count();
        _ = ["f", "<lambda>"].map(|name| scopes.qualified_name(name, number));
    }
}
