//! What a site calls when it is on. Each function is unsafe for one reason: `values` must be as
//! the site's signature says.

use crate::arch;
use crate::clock::Clock;
use crate::process::{self, Process};
use crate::site::{RawValue, Shape, Site, Storage};
use crate::stack::Stack;
use crate::thread::{self, Owner};
use crate::writer::ClaimedChunk;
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
    let is_plain = !may_have_filter && shape.is_all_scalars();
    macro_rules! instance {
        ($count:expr, $cycles:expr) => {
            if is_plain { scalars::<$count, $cycles> } else { any_fields::<$count, $cycles> }
        };
    }
    match (shape.count(), process.clock) {
        (0, Clock::Cycles) => instance!(0, true),
        (1, Clock::Cycles) => instance!(1, true),
        (2, Clock::Cycles) => instance!(2, true),
        (3, Clock::Cycles) => instance!(3, true),
        (_, Clock::Cycles) => instance!(ANY_COUNT, true),
        _ => instance!(ANY_COUNT, false),
    }
}

const ANY_COUNT: usize = usize::MAX;

/// The fast path: writes a message, and returns its timestamp. `fill` is given the body's address and
/// the room there, and returns the body's size, or `None` if it does not fit. The result is also `None`
/// if this interrupts another message, or if the thread's chunk has less than `least_size` for a body.
#[inline(always)]
fn write_in_place<const CYCLES: bool>(
    kind: u8,
    id: u16,
    least_size: usize,
    fill: impl FnOnce(*mut u64, usize) -> Option<usize>,
) -> Option<u64> {
    let process = process::get()?;
    let thread = thread::in_storage();
    let writer = &thread.writers[0];
    if writer.used_by.get() != 0
        || thread.fast_path_key.get() != !process.identity.epoch.load(Relaxed)
    {
        return None;
    }
    writer.used_by.set(arch::stack_pointer());
    compiler_fence(SeqCst);
    let used = writer.used.get() as usize;
    let room = writer.room.get() as usize;
    let mut written = None;
    if used + HEADER_SIZE + least_size <= room {
        // SAFETY: a writer with room has a slot and a chunk.
        let (slot, ClaimedChunk { chunk, claim, bytes }) =
            unsafe { (writer.slot.get().unwrap_unchecked(), writer.claimed()) };
        if slot.begin(chunk, claim) {
            let stamp = if CYCLES { arch::cycles() } else { process.clock.stamp() };
            let words = bytes.wrapping_add(used).cast::<u64>();
            arch::prefetch_for_write(words.cast());
            if let Some(size) = fill(words.wrapping_add(2), room - used - HEADER_SIZE) {
                let size = HEADER_SIZE + size.next_multiple_of(8);
                // SAFETY: the chunk is ours and has the room, and `used` is a multiple of 8.
                unsafe { words.cast::<[u64; 2]>().write([Head::new(kind, id, size).0, stamp]) };
                writer.used.set((used + size) as u32);
                chunk.commit((used + size) as u32);
                written = Some(stamp);
            }
        }
        slot.end();
    }
    compiler_fence(SeqCst);
    writer.used_by.set(0);
    written
}

/// The fast path for a body of `count` words.
#[inline(always)]
pub fn write_words<const CYCLES: bool>(
    kind: u8,
    id: u16,
    count: usize,
    word: impl Fn(usize) -> u64,
) -> Option<u64> {
    write_in_place::<CYCLES>(kind, id, 8 * count, |body, _| {
        // SAFETY: the body has that many words.
        (0..count).for_each(|index| unsafe { body.add(index).write(word(index)) });
        Some(8 * count)
    })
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
        None => unsafe { write_in_parts(site, values, None) },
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

/// Writes an event that has no stack. Returns 0 if the filter rejects it.
unsafe extern "C" fn any_fields<const COUNT: usize, const CYCLES: bool>(
    site: &Site,
    values: *const RawValue,
) -> u64 {
    let Some(process) = process::get() else { return 0 };
    let count = if COUNT == ANY_COUNT { site.shape().count() } else { COUNT };
    // SAFETY: the caller guarantees the values.
    if has_filter(process, site) && !unsafe { is_wanted(process, site, values) } {
        return 0;
    }
    let fill = |body: *mut u64, room| {
        let mut words = [MaybeUninit::uninit(); MAX_FIELDS];
        // SAFETY: the caller guarantees the values.
        let fields = unsafe { Fields::measure(site.shape(), values, &mut words[..count]) };
        // SAFETY: the body has the room.
        (fields.size <= room).then(|| unsafe { fields.copy_to(body) })?;
        Some(fields.size)
    };
    match write_in_place::<CYCLES>(kind::EVENT, site.id(), 8 * count, fill) {
        Some(stamp) => stamp,
        // SAFETY: the caller guarantees the values.
        None => unsafe { write_in_parts(site, values, None) },
    }
}

#[inline(always)]
fn has_filter(process: &Process, site: &Site) -> bool {
    !process.channel.catalog().filter(site.id()).is_empty()
}

/// Returns whether the site's filter accepts the event.
#[inline(never)]
unsafe fn is_wanted(process: &'static Process, site: &Site, values: *const RawValue) -> bool {
    let mut room = [MaybeUninit::uninit(); MAX_FIELDS];
    // SAFETY: the caller guarantees the values.
    let fields =
        unsafe { Fields::measure(site.shape(), values, &mut room[..site.shape().count()]) };
    passes_filter(process, site.id(), &Candidate { fields, process })
}

/// Writes any event, with a stack if the registers of the program's frame are given. It may interrupt
/// another, or go on in the thread's next chunk. Returns 0 if the filter rejects it.
///
/// # Safety
/// `values` are as the site's signature says.
#[inline(never)]
pub unsafe extern "C" fn write_in_parts(
    site: &Site,
    values: *const RawValue,
    registers: Option<&[usize; arch::SAVED_REGISTERS]>,
) -> u64 {
    let Some(process) = process::get() else { return 0 };
    let thread = thread::current();
    thread.ensure_initialized(process);
    // SAFETY: the caller guarantees the values.
    if has_filter(process, site) && !unsafe { is_wanted(process, site, values) } {
        return 0;
    }
    let mut room = [MaybeUninit::uninit(); MAX_FIELDS];
    // SAFETY: as above.
    let fields =
        unsafe { Fields::measure(site.shape(), values, &mut room[..site.shape().count()]) };
    let mut stack = registers.map(|registers| Stack::new(registers, true));
    let kind = if stack.is_some() { kind::EVENT_WITH_STACK } else { kind::EVENT };
    let head = Head::new(kind, site.id(), (HEADER_SIZE + fields.size).next_multiple_of(8));
    thread.write_with_stack(process, head, stack.as_mut(), |message, stack| {
        stack.into_iter().for_each(|stack| stack.write(message));
        fields.words.iter().for_each(|&word| message.put_word(word));
        (0..fields.words.len()).filter_map(|it| fields.bytes(it)).for_each(|it| message.put(it));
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
    /// A bit for each field that points to bytes.
    pointers: u32,
    /// The size of the words and of the bytes that they point to.
    size: usize,
}

impl<'a> Fields<'a> {
    /// `room` has a place for each field's word.
    #[inline(always)]
    unsafe fn measure(
        shape: Shape,
        values: *const RawValue,
        room: &'a mut [MaybeUninit<u64>],
    ) -> Self {
        let count = room.len();
        // SAFETY: the caller guarantees the values. With none, the pointer may be null.
        let values = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(values, count) } };
        let mut data = 0;
        let mut pointers = 0;
        let fields = values.iter().zip(&mut *room).zip(shape.storages());
        for (index, ((value, word), storage)) in fields.enumerate() {
            let whole = match storage {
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
                pointers |= 1 << index;
                bytes_field_word(data - kept, kept, whole > LONGEST_VALUE as u64)
            }));
        }
        // SAFETY: that many were just written.
        let words = unsafe { slice::from_raw_parts(room.as_ptr().cast(), count) };
        Self { shape, values, words, pointers, size: 8 * count + data }
    }

    #[inline(always)]
    fn bytes(&self, index: usize) -> Option<&[u8]> {
        let word = *self.words.get(index)?;
        let value = self.values.get(index)?;
        // SAFETY: `measure` found that many bytes there.
        (self.pointers >> index & 1 != 0).then(|| unsafe {
            slice::from_raw_parts(value.bits as usize as *const u8, (word as u32 >> 2) as usize)
        })
    }

    /// # Safety
    /// `body` has room for `size` bytes.
    #[inline(always)]
    unsafe fn copy_to(&self, body: *mut u64) {
        for (index, &word) in self.words.iter().enumerate() {
            // SAFETY: the caller guarantees the room. Volatile keeps the loop from becoming a call.
            unsafe { body.add(index).write_volatile(word) };
        }
        let mut place = body.wrapping_add(self.words.len()).cast::<u8>();
        for index in 0..self.words.len() {
            let Some(bytes) = self.bytes(index) else { continue };
            // SAFETY: the caller guarantees the room.
            unsafe {
                place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                place = place.add(bytes.len());
            }
        }
    }
}

/// An event that has yet to pass its filter.
struct Candidate<'a> {
    fields: Fields<'a>,
    process: &'static Process,
}

impl Candidate<'_> {
    fn owner(&self) -> &Owner {
        let thread = thread::current();
        thread.ensure_initialized(self.process);
        // SAFETY: once the thread is initialised, its owner changes only in the child of a fork.
        unsafe { &*thread.owner.as_ptr() }
    }
}

impl tracewright_filter::Event for Candidate<'_> {
    fn bits(&self, field: usize) -> Option<u64> {
        let word = self.fields.words.get(field).copied();
        word.filter(|_| self.fields.shape.storages().nth(field) == Some(Storage::Scalar))
    }

    fn bytes(&self, field: usize) -> Option<&[u8]> {
        self.fields.bytes(field)
    }

    fn vpid(&self) -> u32 {
        self.owner().pid
    }

    fn vtid(&self) -> u32 {
        self.owner().tid
    }

    fn procname(&self) -> &[u8] {
        self.owner().comm.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}
