//! What a probe calls to write an event. The payload goes into the channel as the probe lays it
//! out, and the recorder takes it apart.
//!
//! Between calls, the provider's context holds our state. `client_priv` is the writer. `priv` is
//! where the next byte goes or, if the event does not fit the writer's chunk, null. Then
//! `data_size` is what is left to write, and `largest_align` how to go on.

use super::abi::{ChannelBufferOps, EventCommon, RingBufferCtx, kind as type_kind};
use super::registry::Event;
use crate::arch;
use crate::clock::Clock;
use crate::elf::c_text;
use crate::process::{self, Process};
use crate::stack::Stack;
use crate::thread::{self, Owner};
use crate::writer::{ChunkWriter, ClaimedChunk, Message, SuspendedMessage};
use core::mem::offset_of;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;
use tracewright_channel::Setting;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

const fn operations_with(
    event_reserve: unsafe extern "C" fn(&mut RingBufferCtx) -> i32,
) -> ChannelBufferOps {
    ChannelBufferOps {
        struct_size: size_of::<ChannelBufferOps>() as u32,
        r#priv: 0,
        event_reserve,
        event_commit: commit,
        event_write: write,
        event_strcpy: write_string,
        event_pstrcpy_pad: write_padded,
    }
}

pub fn operations(process: &Process) -> &'static ChannelBufferOps {
    static WITH_CYCLES: ChannelBufferOps = operations_with(reserve::<true>);
    static PLAIN: ChannelBufferOps = operations_with(reserve::<false>);
    static WITH_STACK: ChannelBufferOps = operations_with(arch::reserve_with_stack);
    match process.clock {
        _ if process.channel.header().has(Setting::WithStacks) => &WITH_STACK,
        Clock::Cycles => &WITH_CYCLES,
        _ => &PLAIN,
    }
}

/// # Safety
/// The context is as a probe has just filled it in.
unsafe fn event_of(context: &RingBufferCtx) -> &Event {
    // SAFETY: `client_priv` is the event's `recorder`.
    unsafe { &*((context.client_priv - offset_of!(Event, recorder)) as *const Event) }
}

/// Returns the writer's `used_by` for a probe. It is odd, unlike a stack pointer, since a field's
/// expression may itself reach a tracepoint a little deeper in the stack.
fn marker(context: &RingBufferCtx) -> usize {
    core::ptr::from_ref(context).addr() | 1
}

unsafe extern "C" fn reserve<const CYCLES: bool>(context: &mut RingBufferCtx) -> i32 {
    let Some(process) = process::get() else { return -1 };
    let thread = thread::in_storage();
    let writer = &thread.writers[0];
    let size = (HEADER_SIZE + context.data_size).next_multiple_of(8);
    if writer.used_by.get() == 0
        && thread.fast_path_key.get() == !process.identity.epoch.load(Relaxed)
    {
        writer.used_by.set(marker(context));
        compiler_fence(SeqCst);
        let used = writer.used.get() as usize;
        if used + size <= writer.room.get() as usize {
            // SAFETY: a writer with room has a slot and a chunk.
            let (slot, ClaimedChunk { chunk, claim, bytes }) =
                unsafe { (writer.slot.get().unwrap_unchecked(), writer.claimed()) };
            if slot.begin(chunk, claim) {
                let stamp = if CYCLES { arch::cycles() } else { thread.stamp(process) };
                // SAFETY: the chunk is ours and has the room, and the caller guarantees the
                // context.
                unsafe {
                    let words = bytes.add(used).cast::<u64>();
                    arch::prefetch_for_write(words.cast());
                    words.write(Head::new(kind::EVENT, event_of(context).id, size).0);
                    words.add(1).write(stamp);
                    context.r#priv = words.add(2).cast();
                }
                writer.used.set((used + size) as u32);
                context.client_priv = core::ptr::from_ref(writer).addr();
                return 0;
            }
            slot.end();
        }
        compiler_fence(SeqCst);
        writer.used_by.set(0);
    }
    // SAFETY: the caller guarantees the context.
    unsafe { reserve_with_registers(context, 0, None) }
}

/// # Safety
/// The context is as a probe has just filled it in.
#[inline(never)]
pub unsafe extern "C" fn reserve_with_registers(
    context: &mut RingBufferCtx,
    _unused: usize,
    registers: Option<&[usize; arch::SAVED_REGISTERS]>,
) -> i32 {
    let Some(process) = process::get() else { return -1 };
    let thread = thread::current();
    thread.ensure_initialized(process);
    // SAFETY: the caller guarantees the context.
    let (id, call_site) = unsafe { (event_of(context).id, (*context.probe_ctx).ip) };
    let mut stack = registers.map(|registers| Stack::new(registers, true));
    stack.iter_mut().for_each(|stack| stack.call_site = call_site);
    let size = HEADER_SIZE + context.data_size.min(1 << 30);
    let kind = if stack.is_some() { kind::EVENT_WITH_STACK } else { kind::EVENT };
    let head = Head::new(kind, id, size.next_multiple_of(8));
    let Ok((mut message, _)) = thread.open(process, head, stack.as_mut(), marker(context)) else {
        return -1;
    };
    stack.iter_mut().for_each(|stack| stack.write(&mut message));
    suspend(context, message);
    0
}

fn suspend(context: &mut RingBufferCtx, message: Message) {
    let SuspendedMessage { writer, left, state } = message.suspend();
    context.client_priv = core::ptr::from_ref(writer).addr();
    context.data_size = left;
    context.largest_align = state.into();
    context.r#priv = core::ptr::null_mut();
}

/// # Safety
/// `reserve` has succeeded with the context.
#[inline(always)]
unsafe fn writer_of(context: &RingBufferCtx) -> &'static ChunkWriter {
    // SAFETY: it left the writer there.
    unsafe { &*(context.client_priv as *const ChunkWriter) }
}

/// # Safety
/// As for [`writer_of`], and `priv` is null.
unsafe fn resume(context: &RingBufferCtx) -> Option<Message<'static>> {
    let process = process::get()?;
    // SAFETY: the caller guarantees the context.
    let writer = unsafe { writer_of(context) };
    let state = context.largest_align as u8;
    Message::resume(process, SuspendedMessage { writer, left: context.data_size, state })
}

unsafe extern "C" fn write(
    context: &mut RingBufferCtx,
    source: *const u8,
    length: usize,
    alignment: usize,
) {
    if context.r#priv.is_null() || alignment > 1 {
        // SAFETY: the caller guarantees them.
        return unsafe { write_slowly(context, source, length, alignment) };
    }
    let place = context.r#priv;
    // SAFETY: the probe writes what it reserved room for.
    unsafe {
        context.r#priv = place.add(length);
        match length {
            8 => place.cast::<u64>().write_unaligned(source.cast::<u64>().read_unaligned()),
            4 => place.cast::<u32>().write_unaligned(source.cast::<u32>().read_unaligned()),
            _ => place.copy_from_nonoverlapping(source, length),
        }
    }
}

#[inline(never)]
unsafe fn write_slowly(
    context: &mut RingBufferCtx,
    source: *const u8,
    length: usize,
    alignment: usize,
) {
    // SAFETY: the probe has reserved room for what it writes, with its padding. A message starts
    // and ends at a multiple of 8, so what is left of it tells how it is aligned.
    unsafe {
        if !context.r#priv.is_null() {
            context.r#priv =
                context.r#priv.add(context.r#priv.align_offset(alignment.next_power_of_two()));
            write(context, source, length, 1);
        } else if let Some(mut message) = resume(context) {
            message.put(&[0; 8][..context.data_size % alignment.clamp(1, 8)]);
            message.copy(source, length);
            suspend(context, message);
        }
    }
}

/// Writes `length` bytes: the text as far as it goes, and then `filler`.
unsafe fn write_filled(context: &mut RingBufferCtx, text: *const u8, length: usize, filler: u8) {
    // SAFETY: the text is readable up to its zero byte, or for that length.
    unsafe {
        let end = arch::text_length(text, length);
        write(context, text, end, 1);
        (end..length).for_each(|_| write(context, &filler, 1, 1));
    }
}

/// `length` counts the zero byte. Another thread may have shortened the text since it was measured.
unsafe extern "C" fn write_string(context: &mut RingBufferCtx, text: *const u8, length: usize) {
    // SAFETY: the caller guarantees them.
    unsafe {
        write_filled(context, text, length.saturating_sub(1), b'#');
        write(context, &0, length.min(1), 1);
    }
}

unsafe extern "C" fn write_padded(context: &mut RingBufferCtx, text: *const u8, length: usize) {
    // SAFETY: the caller guarantees them.
    unsafe { write_filled(context, text, length, 0) }
}

unsafe extern "C" fn commit(context: &mut RingBufferCtx) {
    // SAFETY: `reserve` has succeeded. With `priv` set, it left a slot, a chunk and the new length.
    unsafe {
        if context.r#priv.is_null() {
            return commit_slowly(context);
        }
        let writer = writer_of(context);
        writer.claimed().chunk.commit(writer.used.get());
        writer.slot.get().unwrap_unchecked().end();
        compiler_fence(SeqCst);
        writer.used_by.set(0);
    }
}

#[inline(never)]
unsafe fn commit_slowly(context: &mut RingBufferCtx) {
    // SAFETY: the caller guarantees the context.
    if let Some((process, message)) = process::get().zip(unsafe { resume(context) }) {
        thread::current().close(process, message);
    }
}

/// Returns 0 to keep the event. `values` has a word for each number or string, and a length and an
/// address for each array.
///
/// # Safety
/// They are as the event's probe prepares them.
pub unsafe extern "C" fn run_filter(event: &EventCommon, values: *const u8) -> i32 {
    let Some(process) = process::get() else { return 1 };
    let thread = thread::current();
    thread.ensure_initialized(process);
    // SAFETY: it is the event's first member.
    let event = unsafe { &*(core::ptr::from_ref(event).addr() as *const Event) };
    let candidate = Candidate { event, values, owner: thread.owner.get() };
    (!crate::emit::passes_filter(process, event.id, &candidate)).into()
}

struct Candidate<'a> {
    event: &'a Event,
    values: *const u8,
    owner: Owner,
}

impl Candidate<'_> {
    /// The type of one of the fields that filters see, and where its value is.
    fn find(&self, field: usize) -> Option<(&'static super::abi::Type, *const u8)> {
        const WORD: usize = size_of::<usize>();
        let seen =
            self.event.defined().fields.iter().flatten().filter(|field| field.flags & 2 == 0);
        let mut place = self.values;
        let mut places = seen.filter_map(|field| field.r#type).map(|of| {
            let size = match of.kind {
                type_kind::STRING => WORD,
                type_kind::INTEGER | type_kind::FLOAT | type_kind::ENUM => 8,
                _ => 2 * WORD,
            };
            let next = place.wrapping_add(size);
            (of, core::mem::replace(&mut place, next))
        });
        places.nth(field)
    }
}

impl tracewright_filter::Event for Candidate<'_> {
    fn bits(&self, field: usize) -> Option<u64> {
        let (of, place) = self.find(field)?;
        let is_number = matches!(of.kind, type_kind::INTEGER | type_kind::FLOAT | type_kind::ENUM);
        // SAFETY: the probe put 8 bytes there.
        is_number.then(|| unsafe { place.cast::<u64>().read_unaligned() })
    }

    fn bytes(&self, field: usize) -> Option<&[u8]> {
        use super::abi::{ArrayType, IntegerType, SequenceType};
        let (of, place) = self.find(field)?;
        // SAFETY: each kind is read as its own structure, and as the probe prepared its value.
        unsafe {
            let word = |index| place.cast::<usize>().add(index).read_unaligned();
            let (element, is_text) = match of.kind {
                type_kind::STRING => return Some(c_text(word(0))),
                type_kind::FIXED_BLOB | type_kind::COUNTED_BLOB if word(1) != 0 => {
                    return Some(core::slice::from_raw_parts(word(1) as *const u8, word(0)));
                }
                type_kind::ARRAY => {
                    (of.whole::<ArrayType>().elem_type?, of.whole::<ArrayType>().encoding != 0)
                }
                type_kind::SEQUENCE => (
                    of.whole::<SequenceType>().elem_type?,
                    of.whole::<SequenceType>().encoding != 0,
                ),
                _ => return None,
            };
            let start = Some(word(1) as *const u8).filter(|it| !it.is_null())?;
            let size = element.whole::<IntegerType>().size;
            let length = word(0).saturating_mul(size as usize / 8);
            Some(core::slice::from_raw_parts(
                start,
                if is_text { arch::text_length(start, length) } else { length },
            ))
        }
    }

    fn is_swapped(&self, field: usize) -> bool {
        use super::abi::{ArrayType, IntegerType, SequenceType};
        let Some((of, _)) = self.find(field) else { return false };
        // SAFETY: each kind is read as its own structure, and elements are integers.
        unsafe {
            let element = match of.kind {
                type_kind::ARRAY => of.whole::<ArrayType>().elem_type,
                type_kind::SEQUENCE => of.whole::<SequenceType>().elem_type,
                _ => None,
            };
            element.is_some_and(|element| element.whole::<IntegerType>().flags & 2 != 0)
        }
    }

    fn vpid(&self) -> u32 {
        self.owner.pid
    }

    fn vtid(&self) -> u32 {
        self.owner.tid
    }

    fn procname(&self) -> &[u8] {
        &self.owner.comm
    }
}
