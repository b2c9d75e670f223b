//! Writes the system calls that are wanted.

use super::call::{CallKind, OpenCall};
use super::plans::SyscallOptions;
use crate::moment::Moment;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracewright_abi::Arch;
use tracewright_recording::{Body, Record, StackEnd, StackId, Syscall, SyscallEnd, Writer};
use tracewright_syscalls::{Memory, Outcome, Table, error_of};
use tracewright_uprobe::syscalls::narrow_arch;

/// A program can make calls with any number. Beyond this many, unknown ones share a name.
const MAX_KINDS: usize = 4096;

pub struct Output {
    options: SyscallOptions,
    with_stacks: bool,
    /// By a call's number, and by whether it is one of a 32-bit program.
    kinds: FxHashMap<(u32, bool), Rc<CallKind>>,
}

impl Output {
    pub fn new(options: SyscallOptions, with_stacks: bool) -> Self {
        Self { options, with_stacks, kinds: FxHashMap::default() }
    }

    #[inline]
    pub fn kind(&mut self, number: u32, is_narrow: bool) -> Rc<CallKind> {
        if let Some(known) = self.kinds.get(&(number, is_narrow)) {
            return known.clone();
        }
        let table = Table::of(narrow_arch().filter(|_| is_narrow).unwrap_or(Arch::HOST));
        let signature = table.numbered(number);
        let number =
            if signature.is_some() || self.kinds.len() < MAX_KINDS { number } else { u32::MAX };
        let signature = signature.unwrap_or(table.unknown());
        let make = || CallKind::new(signature, number, self.options.choice.has(signature)).into();
        self.kinds.entry((number, is_narrow)).or_insert_with(make).clone()
    }

    /// Writes a call that has ended, with its result unless it never returned.
    #[inline]
    pub fn write_end(&self, call: &OpenCall, result: Option<i64>, at: Moment, writer: &mut Writer) {
        let end = match result {
            Some(_) if call.has_entry => SyscallEnd::Returned,
            Some(_) => SyscallEnd::ReturnedAlone,
            None => SyscallEnd::Never,
        };
        self.describe(call, (end, result), at, writer, Writer::record);
    }

    /// Gives `write` the call's record, if that is wanted.
    #[inline]
    pub fn describe(
        &self,
        call: &OpenCall,
        (end, result): (SyscallEnd, Option<i64>),
        Moment { time, thread }: Moment,
        writer: &mut Writer,
        write: impl FnOnce(&mut Writer, &Record),
    ) {
        let CallKind { signature, number, is_wanted, event_type, .. } = &*call.kind;
        let elapsed = time.saturating_sub(call.since);
        let has_failed = result.and_then(error_of).is_some();
        if !is_wanted
            || elapsed < self.options.min_duration
            || (self.options.only_failed && !has_failed)
        {
            return;
        }
        let id = event_type.get().unwrap_or_else(|| {
            let name = Table::of(signature.arch).name_of(*number);
            writer.add_event_type(&Syscall::event_type(name, signature.arch))
        });
        event_type.set(Some(id));
        let [a, b, c, d, e, f] = call.arguments;
        let both;
        let paths = match call.files.each_ref().map(|file| file.as_deref().unwrap_or_default()) {
            files if signature.outcome == Outcome::Copied => {
                both = files.join("\0");
                &both
            }
            [file, _] => file,
        };
        let missing =
            (self.with_stacks && call.has_entry).then(|| StackId::empty(StackEnd::NotRecorded));
        let body = Body::Syscall(Syscall {
            event_type: id,
            end,
            stack: call.stack.or(missing),
            words: &[a, b, c, d, e, f, result.unwrap_or(0).cast_unsigned(), elapsed],
            memory: Memory(&call.memory),
            paths,
        });
        write(writer, &Record { time, thread, body });
    }
}
