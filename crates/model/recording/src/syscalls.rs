//! The record of a system call.

use crate::stored_enum::stored_enum;
use crate::{Definitions, EventTypeId, StackId};
use tracewright_abi::Arch;
use tracewright_schema::{EventKind, EventType, Level};
use tracewright_syscalls::{Call, Kind, Memory, Signature, Table};

stored_enum! {
    /// What is known of a system call's end.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum SyscallEnd {
        /// It has returned.
        Returned = 0,
        /// It has returned, but its entry was not seen, so it has no duration.
        ReturnedAlone = 1,
        /// Its thread or the recording ended first, or a signal's handler left it by a jump.
        Never = 2,
        /// It is still under way. Another record tells of its end, so this one is never counted.
        Blocked = 3,
    }
}

/// A system call, which has lasted up to its record's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Syscall<'a> {
    /// Which call it is.
    pub event_type: EventTypeId,
    /// How it has ended.
    pub end: SyscallEnd,
    /// `None` unless stacks were recorded with system calls.
    pub stack: Option<StackId>,
    /// Its six arguments, its result, and the nanoseconds for which it was seen to last.
    pub words: &'a [u64; 8],
    /// What its arguments pointed to.
    pub memory: Memory<'a>,
    /// The file that it is about, or nothing. After a zero byte comes any that bytes were copied to.
    pub paths: &'a str,
}

impl<'a> Syscall<'a> {
    /// Makes the event type for a call with this name.
    pub fn event_type(name: String, arch: Arch) -> EventType {
        EventType {
            name,
            kind: EventKind::Syscall,
            level: Level::DEBUG,
            module: Some(arch.machine_name().into()),
            fields: Vec::new(),
            result: None,
        }
    }

    /// Finds what such an event type stands for.
    pub(crate) fn signature_of(event_type: &EventType) -> Option<&'static Signature> {
        (event_type.kind == EventKind::Syscall).then(|| {
            let table = event_type.module.as_deref().and_then(Table::named);
            let known = table.and_then(|table| table.find(&event_type.name));
            known.unwrap_or_else(|| table.unwrap_or(Table::of(Arch::X86_64)).unknown())
        })
    }

    /// It is negative for an error, and `None` if the call has not returned.
    #[inline]
    pub fn result(&self) -> Option<i64> {
        let has_returned = matches!(self.end, SyscallEnd::Returned | SyscallEnd::ReturnedAlone);
        has_returned.then_some(self.words[6].cast_signed())
    }

    /// The nanoseconds for which it was seen to be under way.
    #[inline]
    pub fn elapsed(&self) -> u64 {
        self.words[7]
    }

    /// Its whole duration, if both of its ends were seen.
    #[inline]
    pub fn duration(&self) -> Option<u64> {
        (self.end == SyscallEnd::Returned).then_some(self.elapsed())
    }

    /// The file that it is about, if it has one and that is known.
    pub fn path(&self) -> Option<&'a str> {
        self.paths.split('\0').next().filter(|path| !path.is_empty())
    }

    /// The file that it has copied bytes to.
    pub fn destination(&self) -> Option<&'a str> {
        self.paths.split('\0').nth(1).filter(|path| !path.is_empty())
    }

    /// Its values together with their meanings.
    #[inline]
    pub fn call(&self, definitions: &Definitions) -> Call<'a> {
        let signature = definitions.signatures[self.event_type.0 as usize];
        Call {
            signature: signature.expect("only the types of system calls have such records"),
            registers: self.words.first_chunk().expect("there are eight"),
            memory: self.memory,
            result: self.result(),
        }
    }

    /// Appends its arguments and its result as strace shows them, as in `(3</etc/hosts>) = 0`.
    pub fn describe(&self, definitions: &Definitions, out: &mut String) {
        let call = self.call(definitions);
        out.push('(');
        call.put_arguments(out, |out, parameter| {
            let file = match parameter.kind {
                Kind::Descriptor => self.path(),
                Kind::Destination => self.destination(),
                _ => None,
            };
            out.extend(file.into_iter().flat_map(|file| ["<", file, ">"]));
        });
        out.push(')');
        if self.end != SyscallEnd::Blocked {
            out.push_str(" = ");
            call.put_result(out);
        }
    }
}
