//! What a site calls when it is on. Each function is unsafe for one reason: `values` must be as
//! the site's signature says.

use crate::arch;
use crate::clock::Clock;
use crate::process::{self, Process};
use crate::site::{RawValue, Shape, Site, Storage};
use crate::stack::StackCopy;
use crate::thread::{self, Owner};
use crate::writer::{ClaimedChunk, Message};
use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;
use tracewright_channel::Setting;
use tracewright_channel::body::Leave;
use tracewright_channel::message::{
    HEADER_SIZE, Head, LONGEST_VALUE, MAX_FIELDS, NULL_WORD, bytes_field_word, kind,
};

/// What a site calls for a hit. It returns the event's timestamp, which is also a span's token.
pub type Emit = unsafe extern "C" fn(&Site, *const RawValue) -> u64;

/// Returns the quickest function that can write a site's events.
pub fn choose(process: &Process, shape: Shape, may_have_filter: bool) -> Emit {
    if process.channel.header().has(Setting::WithStacks) {
        return arch::emit_with_stack;
    }
    match (shape.count(), process.clock) {
        _ if may_have_filter || !shape.is_all_scalars() => general,
        (0, Clock::Cycles) => scalars::<0, true>,
        (1, Clock::Cycles) => scalars::<1, true>,
        (2, Clock::Cycles) => scalars::<2, true>,
        (3, Clock::Cycles) => scalars::<3, true>,
        (_, Clock::Cycles) => scalars::<ANY_COUNT, true>,
        _ => scalars::<ANY_COUNT, false>,
    }
}

const ANY_COUNT: usize = usize::MAX;

/// The fast path: writes a message of `count` words, and returns its timestamp. Returns `None` if
/// it interrupts another message, or if the thread's chunk has no room.
#[inline(always)]
fn write_words<const CYCLES: bool>(
    kind: u8,
    id: u16,
    count: usize,
    word: impl Fn(usize) -> u64,
) -> Option<u64> {
    let process = process::get()?;
    let thread = thread::in_storage();
    let writer = &thread.writers[0];
    let size = HEADER_SIZE + 8 * count;
    if writer.used_by.get() != 0
        || thread.fast_path_key.get() != !process.identity.epoch.load(Relaxed)
    {
        return None;
    }
    writer.used_by.set(arch::stack_pointer());
    compiler_fence(SeqCst);
    let used = writer.used.get() as usize;
    let mut written = None;
    if used + size <= writer.room.get() as usize {
        // SAFETY: a writer with room has a slot and a chunk.
        let (slot, ClaimedChunk { chunk, claim, bytes }) =
            unsafe { (writer.slot.get().unwrap_unchecked(), writer.claimed()) };
        if slot.begin(chunk, claim) {
            let stamp = if CYCLES { arch::cycles() } else { process.clock.stamp() };
            // SAFETY: the chunk is ours and has the room, and `used` is a multiple of 8.
            unsafe {
                let words = bytes.add(used).cast::<u64>();
                arch::prefetch_for_write(words.cast());
                words.write(Head::new(kind, id, size).0);
                words.add(1).write(stamp);
                (0..count).for_each(|index| words.add(2 + index).write(word(index)));
            }
            writer.used.set((used + size) as u32);
            chunk.commit((used + size) as u32);
            written = Some(stamp);
        }
        slot.end();
    }
    compiler_fence(SeqCst);
    writer.used_by.set(0);
    written
}

/// Writes an event that has only scalar fields, no filter and no stack.
unsafe extern "C" fn scalars<const COUNT: usize, const CYCLES: bool>(
    site: &Site,
    values: *const RawValue,
) -> u64 {
    let count = if COUNT == ANY_COUNT { site.shape().count() } else { COUNT };
    // SAFETY: there are that many. Volatile keeps each load as wide as the store that it follows.
    let word = |index: usize| unsafe { (&raw const (*values.add(index)).bits).read_volatile() };
    // Loading them first keeps them from waiting for our stores, on CPUs that never guess.
    let first: [u64; 3] = core::array::from_fn(|index| if index < count { word(index) } else { 0 });
    let word = |index: usize| first.get(index).copied().unwrap_or_else(|| word(index));
    match write_words::<CYCLES>(kind::EVENT, site.id(), count, word) {
        Some(stamp) => stamp,
        // SAFETY: the caller guarantees the values.
        None => unsafe { general(site, values) },
    }
}

/// Ends the span that began at the timestamp `entered`.
pub extern "C" fn leave(site: &Site, entered: u64, unwound: i32) {
    // The span began under an earlier recorder.
    #[cfg(attached)]
    if entered < crate::attached::JOINED_AT.load(Relaxed) {
        return;
    }
    let words = Leave { entered, is_unwound: unwound != 0 }.encode();
    if write_words::<false>(kind::LEAVE, site.id(), words.len(), |index| words[index]).is_none()
        && let Some(process) = process::get()
    {
        let thread = thread::current();
        thread.ensure_initialized(process);
        let head = Head::new(kind::LEAVE, site.id(), HEADER_SIZE + Leave::SIZE);
        thread.write(process, head, |message| message.put_words(words));
    }
}

#[inline(never)]
unsafe extern "C" fn general(site: &Site, values: *const RawValue) -> u64 {
    // SAFETY: the caller guarantees the values.
    unsafe { with_registers(site, values, None) }
}

/// Writes any event, with a stack if `registers` are given. Returns 0 if the filter rejects the
/// event, and otherwise its timestamp.
///
/// # Safety
/// `values` are as the site's signature says.
pub unsafe extern "C" fn with_registers(
    site: &Site,
    values: *const RawValue,
    registers: Option<&[usize; arch::SAVED_REGISTERS]>,
) -> u64 {
    let Some(process) = process::get() else { return 0 };
    let thread = thread::current();
    thread.ensure_initialized(process);
    let mut room = [MaybeUninit::uninit(); MAX_FIELDS];
    // SAFETY: the caller guarantees the values.
    let fields = unsafe { Fields::measure(site.shape(), values, &mut room) };

    if !passes_filter(process, site.id(), &Candidate { fields: &fields, owner: thread.owner.get() })
    {
        return 0;
    }
    let stack = registers.map(|registers| StackCopy::measure(process, thread, registers, 0));
    let size = HEADER_SIZE + stack.as_ref().map_or(0, StackCopy::size) + fields.size;
    let kind = if stack.is_some() { kind::EVENT_WITH_STACK } else { kind::EVENT };
    thread.write(process, Head::new(kind, site.id(), size.next_multiple_of(8)), |message| {
        stack.iter().for_each(|stack| stack.write(message));
        fields.write(message);
    })
}

#[inline]
pub fn passes_filter(process: &Process, id: u16, event: &impl tracewright_filter::Event) -> bool {
    let filter = process.channel.catalog().filter(id);
    // SAFETY: the recorder wrote the bytecode before it turned the site on, and never changes it.
    let filter = unsafe { slice::from_raw_parts(filter.as_ptr().cast::<u8>(), filter.len()) };
    filter.is_empty() || tracewright_filter::accepts(filter, event)
}

/// An event's values, with the lengths of what they point to.
struct Fields<'a> {
    shape: Shape,
    values: &'a [RawValue],
    /// Each field's word, as the message has it.
    words: &'a [u64],
    /// The size of the words and of the bytes that they point to.
    size: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    unsafe fn measure(
        shape: Shape,
        values: *const RawValue,
        room: &'a mut [MaybeUninit<u64>; MAX_FIELDS],
    ) -> Self {
        let count = shape.count();
        // SAFETY: the caller guarantees the values. With none, the pointer may be null.
        let values = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(values, count) } };
        let mut data = 0;
        for (index, (value, word)) in values.iter().zip(&mut *room).enumerate() {
            let whole = match shape.storage(index) {
                Storage::Scalar => Err(value.bits),
                _ if value.bits == 0 => Err(NULL_WORD),
                Storage::ZeroEnded => {
                    let text = value.bits as usize as *const u8;
                    // SAFETY: the text goes on until its zero byte.
                    Ok(unsafe { arch::text_length(text, LONGEST_VALUE + 1) } as u64)
                }
                Storage::Counted(power) => {
                    // SAFETY: such a field has a length.
                    Ok(unsafe { value.length.assume_init() }.saturating_mul(1 << power))
                }
            };
            word.write(whole.map_or_else(core::convert::identity, |whole| {
                let kept = whole.min(LONGEST_VALUE as u64) as usize;
                data += kept;
                bytes_field_word(data - kept, kept, whole > LONGEST_VALUE as u64)
            }));
        }
        // SAFETY: that many were just written.
        let words = unsafe { slice::from_raw_parts(room.as_ptr().cast(), count) };
        Self { shape, values, words, size: 8 * count + data }
    }

    #[inline]
    fn bytes(&self, index: usize) -> Option<&[u8]> {
        let word = *self.words.get(index)?;
        let value = self.values.get(index)?;
        let points = self.shape.storage(index) != Storage::Scalar && word != NULL_WORD;
        // SAFETY: `measure` found that many bytes there.
        points.then(|| unsafe {
            slice::from_raw_parts(value.bits as usize as *const u8, (word as u32 >> 2) as usize)
        })
    }

    #[inline(always)]
    fn write(&self, message: &mut Message) {
        self.words.iter().for_each(|&word| message.put_word(word));
        (0..self.words.len())
            .filter_map(|index| self.bytes(index))
            .for_each(|bytes| message.put(bytes));
    }
}

/// An event that has yet to pass its filter.
struct Candidate<'a> {
    fields: &'a Fields<'a>,
    owner: Owner,
}

impl tracewright_filter::Event for Candidate<'_> {
    fn bits(&self, field: usize) -> Option<u64> {
        self.fields
            .words
            .get(field)
            .copied()
            .filter(|_| self.fields.shape.storage(field) == Storage::Scalar)
    }

    fn bytes(&self, field: usize) -> Option<&[u8]> {
        self.fields.bytes(field)
    }

    fn vpid(&self) -> u32 {
        self.owner.pid
    }

    fn vtid(&self) -> u32 {
        self.owner.tid
    }

    fn procname(&self) -> &[u8] {
        self.owner.comm.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}
