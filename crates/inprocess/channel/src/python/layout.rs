//! Where each version of CPython keeps what a walk reads.
//!
//! The numbers are those that `offsetof` gives with that version's headers. A test compares them.

use super::Image;

/// No field that is read lies further into its object than this.
pub const MAX_OBJECT_BYTES: usize = 256;
/// The `owner` from which on a frame is no Python function's, but stands for a call from C.
const FIRST_ENTRY_OWNER: u32 = 3;

/// A version of CPython.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// The 3 of 3.12.
    pub major: u8,
    /// The 12 of 3.12.
    pub minor: u8,
    /// It is an alpha or a beta, whose structures may still have changed.
    pub is_prerelease: bool,
}

impl Version {
    /// Reads `PY_VERSION_HEX`.
    pub fn from_hex(hex: u32) -> Self {
        const RELEASE_CANDIDATE: u8 = 0xc0;
        let [major, minor, _, level] = hex.to_be_bytes();
        Self { major, minor, is_prerelease: level < RELEASE_CANDIDATE }
    }
}

/// The offsets of the fields that a walk reads. One that may be absent is 0 if it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Layout {
    /// In the runtime: the newest interpreter.
    pub first_interpreter: u32,
    /// In the runtime: the thread that holds the GIL. It is absent from 3.12 on, and where it is not known.
    pub holder: u32,
    /// In an interpreter: the next older one.
    pub next_interpreter: u32,
    /// In an interpreter: its newest thread.
    pub first_thread: u32,
    /// In a thread: the next older one.
    pub next_thread: u32,
    /// In a thread: its `pthread_t`.
    pub thread_id: u32,
    /// In a thread: the kernel's id for it. It may be absent.
    pub native_thread_id: u32,
    /// In a thread: its bit fields, which say whether it holds the GIL. Before 3.12, they are absent.
    pub status: u32,
    /// In a thread: its innermost `_PyCFrame`, which is on the C stack. It may be absent.
    pub cframe: u32,
    /// The innermost frame, in the thread or in that.
    pub current_frame: u32,
    /// It is 1 if that field is in the `_PyCFrame`, and otherwise 0.
    pub is_frame_in_cframe: u32,
    /// How much of a thread is read.
    pub thread_bytes: u32,
    /// In a frame: its caller's.
    pub previous: u32,
    /// In a frame: its code. The two lowest bits are tags.
    pub code: u32,
    /// In a frame: its last instruction, as a number or as an address.
    pub position: u32,
    /// In a frame: the byte `is_entry` or `owner`. It may be absent.
    pub flag: u32,
    /// From this flag on, a frame stands for a call from C. It is 256 if none does.
    pub first_entry_flag: u32,
    /// In a frame: which of its code's copies it runs. Only a free-threaded build has that.
    pub copy_index: u32,
    /// How much of a frame is read.
    pub frame_bytes: u32,
    /// In a code object: its name, its file and its table of lines.
    pub parts: [u32; 3],
    /// In a code object: the line that it starts on.
    pub first_line: u32,
    /// In a code object: its instructions. It is absent if positions are numbers.
    pub instructions: u32,
    /// In a code object: the array of its copies. Only a free-threaded build has that.
    pub copies: u32,
    /// How much of a code object is read.
    pub code_bytes: u32,
    /// In a string, and in `bytes`: the length.
    pub length: u32,
    /// In `bytes`: the data.
    pub bytes_data: u32,
    /// In a string: its bit fields.
    pub string_state: u32,
    /// The first bit of `kind` among those, which has three. `compact` and `ascii` follow it.
    pub kind_shift: u32,
    /// In a string that is all ASCII: the data.
    pub ascii_data: u32,
    /// In any other string: the data.
    pub wide_data: u32,
}

const PYTHON_3_9: Layout = Layout {
    first_interpreter: 32,
    holder: if cfg!(target_arch = "x86_64") { 568 } else { 0 },
    next_interpreter: 0,
    first_thread: 8,
    next_thread: 8,
    thread_id: 176,
    native_thread_id: 0,
    status: 0,
    cframe: 0,
    current_frame: 24,
    is_frame_in_cframe: 0,
    thread_bytes: 0,
    previous: 24,
    code: 32,
    position: 104,
    flag: 0,
    first_entry_flag: 256,
    copy_index: 0,
    frame_bytes: 0,
    parts: [112, 104, 120],
    first_line: 40,
    instructions: 0,
    copies: 0,
    code_bytes: 0,
    length: 16,
    bytes_data: 32,
    string_state: 32,
    kind_shift: 2,
    ascii_data: 48,
    wide_data: 72,
};

const PYTHON_3_10: Layout = Layout { cframe: 48, position: 96, ..PYTHON_3_9 };

const PYTHON_3_11: Layout = Layout {
    first_interpreter: 40,
    holder: if cfg!(target_arch = "x86_64") { 576 } else { 0 },
    first_thread: 16,
    thread_id: 152,
    native_thread_id: 160,
    cframe: 56,
    current_frame: 8,
    is_frame_in_cframe: 1,
    previous: 48,
    position: 56,
    flag: 68,
    parts: [128, 112, 136],
    first_line: 72,
    instructions: 184,
    ..PYTHON_3_9
};

const PYTHON_3_12: Layout = Layout {
    holder: 0,
    first_thread: 72,
    status: 24,
    thread_id: 136,
    native_thread_id: 144,
    current_frame: 0,
    previous: 8,
    code: 0,
    flag: 70,
    first_entry_flag: FIRST_ENTRY_OWNER,
    first_line: 68,
    instructions: 192,
    ascii_data: 40,
    wide_data: 56,
    ..PYTHON_3_11
};

/// Which words of `_Py_DebugOffsets` start the parts of it that move between versions.
struct Sections {
    thread: usize,
    frame: usize,
    code: usize,
    bytes: usize,
}

impl Layout {
    /// The layout of the interpreter whose `_PyRuntime` is at `runtime`, or `None` if it is not known.
    pub fn of(version: Version, image: &impl Image, runtime: u64) -> Option<Self> {
        let read = |sections| Self::from_debug_offsets(version, sections, image, runtime);
        let layout = match (version.major, version.minor) {
            _ if version.is_prerelease => None,
            (3, 9) => Some(PYTHON_3_9),
            (3, 10) => Some(PYTHON_3_10),
            (3, 11) => Some(PYTHON_3_11),
            (3, 12) => Some(PYTHON_3_12),
            (3, 13) => read(Sections { thread: 19, frame: 28, code: 34, bytes: 64 }),
            (3, 14) => read(Sections { thread: 22, frame: 31, code: 39, bytes: 74 }),
            _ => None,
        };
        layout?.with_sizes()
    }

    /// From 3.13 on, the runtime starts with the offsets of its own build.
    fn from_debug_offsets(
        version: Version,
        Sections { thread, frame, code, bytes }: Sections,
        image: &impl Image,
        runtime: u64,
    ) -> Option<Self> {
        let mut words = [[0; 8]; 81];
        (image.read(runtime, words.as_flattened_mut()) && words[0] == *b"xdebugpy").then_some(())?;
        let word = |index: usize| words.get(index).map_or(0, |&it| u64::from_le_bytes(it) as u32);
        let is_free_threaded = word(2) != 0;
        // Both came with 3.14, and only to that build.
        let is_new_and_free = is_free_threaded && version.minor >= 14;
        let string = bytes + 3;
        Some(Self {
            first_interpreter: word(5),
            next_interpreter: word(8),
            first_thread: word(9),
            next_thread: word(thread + 2),
            current_frame: word(thread + 4),
            thread_id: word(thread + 5),
            native_thread_id: word(thread + 6),
            status: word(thread + 8),
            previous: word(frame + 1),
            code: word(frame + 2),
            position: word(frame + 3),
            flag: word(frame + 5),
            first_entry_flag: FIRST_ENTRY_OWNER,
            copy_index: if is_new_and_free { word(frame + 7) } else { 0 },
            parts: [word(code + 3), word(code + 1), word(code + 4)],
            first_line: word(code + 5),
            instructions: word(code + 9),
            copies: if is_new_and_free { word(code + 10) } else { 0 },
            length: word(bytes + 1),
            bytes_data: word(bytes + 2),
            string_state: word(string + 1),
            kind_shift: if is_new_and_free { 8 } else { 2 },
            ascii_data: word(string + 3),
            wide_data: word(string + 3).wrapping_add(16),
            ..Self::default()
        })
    }

    /// Works out how much of each object to read. It is `None` if that is too much.
    fn with_sizes(self) -> Option<Self> {
        let bytes_for = |offsets: &[u32]| {
            let end = offsets.iter().max()?.checked_add(8)? & !7;
            (end as usize <= MAX_OBJECT_BYTES).then_some(end)
        };
        let [name, file, lines] = self.parts;
        bytes_for(&[self.length, self.string_state])?;
        Some(Self {
            thread_bytes: bytes_for(&[
                self.next_thread,
                self.thread_id,
                self.native_thread_id,
                self.status,
                self.cframe,
                self.current_frame,
            ])?,
            frame_bytes: bytes_for(&[
                self.previous,
                self.code,
                self.position,
                self.flag,
                self.copy_index,
            ])?,
            code_bytes: bytes_for(&[name, file, lines, self.first_line, self.copies])?,
            ..self
        })
    }
}
