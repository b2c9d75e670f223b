//! Walks a thread's Python frames, and writes them as [`crate::extras`].
//!
//! A frame is sent as a key and a position. Code objects are freed, and others made at their addresses, so
//! a key is a hash of what its code holds now. A key that has not been sent yet comes with its definition.

use super::{Layout, MAX_OBJECT_BYTES};
use crate::extras::{LONGEST_ENTRY, MAX_STEPS, PART_LIMITS, ending, first_word, part_word, tag};

/// How many keys a walker remembers having defined.
pub const SEEN_KEYS: usize = 1 << 13;
/// So many bytes of the end of a name or a path go into a key.
pub const HASHED_BYTES: usize = 32;
/// The bit of a string's state, counted from its `kind`, which says that its data follows its header.
pub const COMPACT: u64 = 1 << 3;
/// The bit after that, which says that it is all ASCII.
pub const ASCII: u64 = 1 << 4;

/// The interpreter's memory.
pub trait Memory {
    /// Fills all of `into` from `address`, and returns whether it could. Another thread may be unmapping
    /// that memory.
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool;

    /// The same for an object that the thread's frames keep alive, unless they are torn.
    fn read_held(&mut self, address: u64, into: &mut [u8]) -> bool {
        self.read(address, into)
    }

    /// Says whether the thread whose frames are read next holds the GIL.
    fn set_gil_held(&mut self, _is_held: bool) {}
}

/// What tells a thread's state from the others.
#[derive(Clone, Copy)]
pub enum ThreadIdentity {
    /// An address in libc's record of the thread, or just above it. A `pthread_t` points to that record.
    Near(u64),
    /// The kernel's id for it, in its own pid namespace.
    Tid(u32),
}

impl ThreadIdentity {
    /// libc's record is smaller than this, and threads are further apart.
    pub const REACH: u64 = 4096;
}

/// The start of an object.
struct Fields([u8; MAX_OBJECT_BYTES + 8]);

impl Fields {
    fn read(size: u32, read: impl FnOnce(&mut [u8]) -> bool) -> Option<Self> {
        let mut bytes = [0; _];
        read(bytes.get_mut(..size as usize)?).then_some(Self(bytes))
    }

    fn word(&self, offset: u32) -> u64 {
        let bytes = self.0.get(offset as usize..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
    }
}

/// Where the data of a string or of `bytes` is.
#[derive(Clone, Copy, Default)]
pub struct Part {
    /// Its address.
    pub data: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The size of one character, or 0 if the object could not be read.
    pub width: u8,
}

impl Part {
    /// Finds the data of the object at `address`, which is the part with that index of a code object.
    pub fn locate(index: usize, address: u64, layout: &Layout, memory: &mut impl Memory) -> Self {
        let is_string = index < 2;
        let size = if is_string { layout.string_state + 4 } else { layout.length + 8 };
        let Some(object) = Fields::read(size, |into| memory.read_held(address, into)) else {
            return Self::default();
        };
        let state = object.word(layout.string_state) >> (layout.kind_shift % 32);
        let (offset, width) = match state & (COMPACT | ASCII) {
            _ if !is_string => (layout.bytes_data, 1),
            COMPACT => (layout.wide_data, state & 7),
            ASCII | 0 => return Self::default(),
            _ => (layout.ascii_data, 1),
        };
        let size = object.word(layout.length).wrapping_mul(width);
        Self { data: address.wrapping_add(offset.into()), size, width: width as u8 }
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 32
}

/// One walk. It can be given what an earlier one of the same process has left in `seen` and `hint`.
pub struct Walk<'a, M> {
    /// The interpreter's layout.
    pub layout: &'a Layout,
    /// The interpreter's memory.
    pub memory: M,
    /// The process's id. It goes into each key, since the recorder keeps definitions for each process.
    pub pid: u32,
    /// The keys that have been defined, each at the place that its low bits give.
    pub seen: &'a mut [u64; SEEN_KEYS],
    /// The thread state that was found last, or 0.
    pub hint: &'a mut u64,
    /// Where the entries go.
    pub room: &'a mut [u8],
    /// How many bytes of `room` have been used. It starts as 0.
    pub used: usize,
}

/// What a walk keeps of the last code object, and of the last file.
#[derive(Default)]
struct Last {
    code: u64,
    key: u64,
    copies: u64,
    file: u64,
    file_hash: u64,
}

impl<M: Memory> Walk<'_, M> {
    /// Writes the thread's frames. If it has none, nothing is written.
    pub fn run(&mut self, runtime: u64, thread: ThreadIdentity) {
        let ending = self.walk_interpreters(runtime, thread).err().unwrap_or(ending::WHOLE);
        if self.used > 0 {
            self.put(&[first_word(tag::END, ending, 0)]);
        }
    }

    /// A subinterpreter is newer than the one that has started it, so its frames come first.
    fn walk_interpreters(&mut self, runtime: u64, identity: ThreadIdentity) -> Result<(), u8> {
        let layout = self.layout;
        let mut steps = 0..MAX_STEPS;
        let mut interpreter = self.word(runtime, layout.first_interpreter).unwrap_or(0);
        let holder = (layout.holder != 0).then(|| self.word(runtime, layout.holder)).flatten();
        let mut is_only = true;
        while interpreter != 0 && steps.next().is_some() {
            let next = self.word(interpreter, layout.next_interpreter).unwrap_or(0);
            is_only &= next == 0;
            let hint = if is_only { *self.hint } else { 0 };
            if hint != 0 && self.walk_if_ours(hint, holder, identity, &mut steps)? == Some(0) {
                return Ok(());
            }
            let mut thread = self.word(interpreter, layout.first_thread).unwrap_or(0);
            while thread != 0 && steps.next().is_some() {
                thread = self.walk_if_ours(thread, holder, identity, &mut steps)?.unwrap_or(0);
            }
            interpreter = next;
        }
        Ok(())
    }

    /// Returns `Some(0)` if it has walked frames, and otherwise any next thread state.
    fn walk_if_ours(
        &mut self,
        address: u64,
        holder: Option<u64>,
        identity: ThreadIdentity,
        steps: &mut core::ops::Range<usize>,
    ) -> Result<Option<u64>, u8> {
        const ACTIVE: u64 = 1 << 4;
        let layout = self.layout;
        let Some(thread) = Fields::read(layout.thread_bytes, |it| self.memory.read(address, it))
        else {
            return Ok(None);
        };
        let is_ours = match identity {
            ThreadIdentity::Near(near) => {
                near.wrapping_sub(thread.word(layout.thread_id)) < ThreadIdentity::REACH
            }
            ThreadIdentity::Tid(tid) => thread.word(layout.native_thread_id) == tid.into(),
        };
        let is_active = layout.status != 0 && thread.word(layout.status) & ACTIVE != 0;
        self.memory.set_gil_held(is_ours && (is_active || holder == Some(address)));
        let cframe = if layout.cframe == 0 { 0 } else { thread.word(layout.cframe) };
        let frame = match layout.is_frame_in_cframe {
            _ if !is_ours => 0,
            0 => thread.word(layout.current_frame),
            _ => self.word(cframe, layout.current_frame).unwrap_or(0),
        };
        if frame == 0 {
            self.memory.set_gil_held(false);
            return Ok(Some(thread.word(layout.next_thread)).filter(|&next| next != 0));
        }
        *self.hint = address;
        self.put(&[tag::THREAD.into(), cframe, frame]);
        let walked = self.walk_frames(frame, steps);
        self.memory.set_gil_held(false);
        walked.map(|()| Some(0))
    }

    fn walk_frames(
        &mut self,
        mut address: u64,
        steps: &mut core::ops::Range<usize>,
    ) -> Result<(), u8> {
        let layout = self.layout;
        let innermost = address;
        let mut last = Last::default();
        while address != 0 {
            // A definition, the frame, another thread and the end have to fit.
            let has_room = self.room.len() - self.used >= LONGEST_ENTRY + 64;
            steps.next().filter(|_| has_room).ok_or(ending::TOO_DEEP)?;
            let frame = Fields::read(layout.frame_bytes, |it| self.memory.read(address, it));
            let frame = frame.ok_or(ending::TORN)?;
            let flag = frame.word(layout.flag) as u8;
            if u32::from(flag) >= layout.first_entry_flag {
                self.put(&[tag::ENTRY.into(), address]);
            } else {
                let code = frame.word(layout.code) & !3;
                if code != last.code || code == 0 {
                    self.identify(code, &mut last).ok_or(ending::TORN)?;
                }
                let start = self.first_instruction(&frame, &last).ok_or(ending::TORN)?;
                let position = frame.word(layout.position).wrapping_sub(start) as u32;
                self.put(&[first_word(tag::FRAME, flag, position), last.key]);
            }
            let previous = frame.word(layout.previous);
            // A frame that is being linked may still lead round in a circle.
            address = Some(previous)
                .filter(|&it| it != address && it != innermost)
                .ok_or(ending::TORN)?;
        }
        Ok(())
    }

    /// What a frame's position counts from.
    fn first_instruction(&mut self, frame: &Fields, last: &Last) -> Option<u64> {
        match (self.layout.instructions, self.layout.copies) {
            (0, _) => Some(0),
            (offset, 0) => Some(last.code.wrapping_add(offset.into())),
            // The array starts with its length.
            _ => {
                let index = frame.word(self.layout.copy_index) as u16;
                self.word(last.copies, 8 + 8 * u32::from(index))
            }
        }
    }

    /// Works out the key of a code object, and defines it if it is new.
    fn identify(&mut self, address: u64, last: &mut Last) -> Option<()> {
        let layout = self.layout;
        let code = Fields::read(layout.code_bytes, |it| self.memory.read_held(address, it))?;
        let objects @ [name, file, lines] = layout.parts.map(|offset| code.word(offset));
        let first_line = code.word(layout.first_line) as u32;
        if file != last.file {
            last.file = file;
            last.file_hash = self.hash_string(file);
        }
        let words = [address, self.hash_string(name), last.file_hash, lines, first_line.into()];
        last.code = address;
        last.key = words.into_iter().fold(self.pid.into(), mix);
        last.copies = code.word(layout.copies);
        if core::mem::replace(&mut self.seen[last.key as usize % SEEN_KEYS], last.key) != last.key {
            self.put(&[first_word(tag::CODE, 0, first_line), last.key]);
            objects.into_iter().enumerate().for_each(|(index, it)| self.put_part(index, it));
        }
        Some(())
    }

    fn hash_string(&mut self, address: u64) -> u64 {
        let Part { data, size, .. } = Part::locate(0, address, self.layout, &mut self.memory);
        let mut end = [[0; 8]; HASHED_BYTES / 8];
        let hashed = size.min(HASHED_BYTES as u64);
        let into = end.as_flattened_mut().get_mut(..hashed as usize).unwrap_or_default();
        self.memory.read_held(data.wrapping_add(size - hashed), into);
        end.map(u64::from_le_bytes).into_iter().fold(mix(address, size), mix)
    }

    fn put_part(&mut self, index: usize, address: u64) {
        let part = Part::locate(index, address, self.layout, &mut self.memory);
        let size = part.size.min(PART_LIMITS[index % 3] as u64) as usize;
        let into = self.room.get_mut(self.used + 16..).and_then(|rest| rest.get_mut(..size));
        if into.is_some_and(|into| self.memory.read_held(part.data, into)) {
            self.put(&[address, part_word(part.width, size as u32)]);
            self.used += size.next_multiple_of(8);
        } else {
            self.put(&[address, part_word(0, 0)]);
        }
    }

    fn word(&mut self, object: u64, offset: u32) -> Option<u64> {
        let mut bytes = [0; 8];
        let was_read = self.memory.read(object.wrapping_add(offset.into()), &mut bytes);
        was_read.then(|| u64::from_le_bytes(bytes))
    }

    fn put(&mut self, words: &[u64]) {
        for word in words {
            if let Some(place) = self.room.get_mut(self.used..).and_then(<[u8]>::first_chunk_mut) {
                *place = word.to_le_bytes();
                self.used += 8;
            }
        }
    }
}
