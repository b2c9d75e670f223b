//! `tracef` and `tracelog`, whose provider is part of LTTng's library, and so of ours.

use super::abi::{
    EventField, IntegerType, ProbeCtx, RingBufferCtx, SequenceType, Text, Type, kind,
};
use super::describe::Definition;
use super::registry::{Event, Registry};
use super::write;
use crate::arch::{self, VaList};
use crate::elf::c_text;
use crate::{loader, process, sys};
use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

/// Tracelog's events are numbered by their levels, and tracef's comes after them.
const TRACEF: usize = 15;
const DEBUG: i32 = 14;
const SHORT_MESSAGE: usize = 512;

static VSNPRINTF: AtomicUsize = AtomicUsize::new(0);

const fn integer(size: u32, is_signed: bool) -> IntegerType {
    let parent = Type { kind: kind::INTEGER, struct_size: 0 };
    IntegerType { parent, size, alignment: 8, flags: is_signed as u8, base: 10 }
}

const fn field(name: &'static CStr, of: &'static Type, flags: u8) -> EventField {
    EventField { struct_size: 0, name: Text(name.as_ptr()), r#type: Some(of), flags }
}

static INT: IntegerType = integer(32, true);
static LENGTH: IntegerType = integer(32, false);
static CHAR: IntegerType = integer(8, true);
static STRING: Type = Type { kind: kind::STRING, struct_size: 0 };
static MESSAGE: SequenceType = SequenceType {
    parent: Type { kind: kind::SEQUENCE, struct_size: 0 },
    length_name: 0,
    elem_type: Some(&CHAR.parent),
    alignment: 0,
    encoding: 1,
};
/// Tracef has only the last two.
static FIELDS: [Option<&EventField>; 5] = [
    Some(&field(c"line", &INT.parent, 0)),
    Some(&field(c"file", &STRING, 0)),
    Some(&field(c"func", &STRING, 0)),
    Some(&field(c"_msg_length", &LENGTH.parent, 2)),
    Some(&field(c"msg", &MESSAGE.parent, 0)),
];

extern "C" fn no_probe() {}

/// Registers the events, once some module is known to use them.
pub fn register(registry: &mut Registry) {
    let Some(vsnprintf) =
        loader::next_function(b"vsnprintf").filter(|_| VSNPRINTF.load(Relaxed) == 0)
    else {
        return;
    };
    VSNPRINTF.store(vsnprintf, Relaxed);
    let tracepoints = arch::text_tracepoints();
    let definitions = || {
        tracepoints.iter().flatten().enumerate().map(|(index, tracepoint)| Definition {
            provider: tracepoint.provider_name.bytes(),
            name: tracepoint.event_name.bytes(),
            signature: tracepoint.signature.bytes(),
            level: DEBUG.min(index as i32),
            fields: &FIELDS[if index == TRACEF { 3 } else { 0 }..],
            probe: no_probe as *const () as usize,
        })
    };
    let here = &raw const VSNPRINTF as usize;
    registry.add_events(here, b"liblttng-ust.so.1", &definitions);
    registry.add_tracepoints(here, tracepoints);
}

/// What each of the exported functions comes to. `named` are its first arguments.
///
/// # Safety
/// They are as the function's declaration says, and `list` has the values for its format.
pub unsafe extern "C" fn trace(index: usize, named: &[usize; 4], list: &VaList, call_site: usize) {
    let tracepoint = arch::text_tracepoints().get(index).copied().flatten();
    let probes = tracepoint.map_or(0, |it| it.probes.load(Acquire)) as *const [usize; 2];
    // SAFETY: a probe's second word is its event, or null.
    let event = unsafe { probes.as_ref().and_then(|[_, event]| (*event as *const Event).as_ref()) };
    let Some((process, event)) = process::get().zip(event) else { return };
    if process.channel.catalog().switches[usize::from(event.id)].load(Relaxed) == 0 {
        return;
    }
    let [file, line, function, format] = if index == TRACEF { [0, 0, 0, named[0]] } else { *named };
    // SAFETY: the caller guarantees the format and its values, and each buffer has that size.
    unsafe {
        let vsnprintf: extern "C" fn(*mut u8, usize, usize, usize) -> i32 =
            core::mem::transmute(VSNPRINTF.load(Relaxed));
        let mut short = [0; SHORT_MESSAGE];
        let Ok(length) = usize::try_from(vsnprintf(
            short.as_mut_ptr(),
            short.len(),
            format,
            list.clone().as_argument(),
        )) else {
            return;
        };
        let long = (length >= SHORT_MESSAGE).then(|| sys::allocate(length + 1)).flatten();
        long.into_iter().for_each(|long| {
            _ = vsnprintf(long as *mut u8, length + 1, format, list.clone().as_argument())
        });
        let message = match long {
            Some(long) => core::slice::from_raw_parts(long as *const u8, length),
            None => &short[..length.min(SHORT_MESSAGE - 1)],
        };
        write_event(
            event,
            (index != TRACEF).then_some((line as i32, file, function)),
            message,
            call_site,
        );
        long.into_iter().for_each(|long| sys::release(long, length + 1));
    }
}

/// Does what a provider's probe would.
unsafe fn write_event(
    event: &Event,
    place: Option<(i32, usize, usize)>,
    message: &[u8],
    call_site: usize,
) {
    let (line, file, function) = place.unwrap_or_default();
    let values = [line as isize as usize, file, function, message.len(), message.as_ptr() as usize];
    let values = &values[if place.is_some() { 0 } else { 3 }..];
    let line = line.to_ne_bytes();
    let length = (message.len() as u32).to_ne_bytes();
    // SAFETY: the names are strings or null, the values are as a probe prepares them, and the
    // calls are a probe's.
    unsafe {
        if event.common.eval_filter != 0
            && write::run_filter(&event.common, values.as_ptr().cast()) != 0
        {
            return;
        }
        let parts = [&line[..], c_text(file), b"\0", c_text(function), b"\0", &length, message];
        let parts = &parts[if place.is_some() { 0 } else { 5 }..];
        let Some(operations) = process::get().map(write::operations) else { return };
        let probe = ProbeCtx { struct_size: 0, ip: call_site };
        let mut context = RingBufferCtx {
            struct_size: 0,
            client_priv: core::ptr::from_ref(&event.recorder).addr(),
            data_size: parts.iter().map(|part| part.len()).sum(),
            largest_align: 1,
            probe_ctx: &probe,
            r#priv: core::ptr::null_mut(),
        };
        if (operations.event_reserve)(&mut context) == 0 {
            parts.iter().for_each(|part| {
                (operations.event_write)(&mut context, part.as_ptr(), part.len(), 1)
            });
            (operations.event_commit)(&mut context);
        }
    }
}
