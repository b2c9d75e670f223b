//! Where a program keeps its local variables, as offsets from the frame pointer.

/// The thread's pid and tid. With the next two, they form the key to the map of generations.
pub const IDS: i16 = -16;
/// The site's index in its set.
pub const SITE_INDEX: i16 = -8;
/// The set's id.
pub const SET: i16 = -4;
/// The probe's generation, as a value for that map.
pub const GENERATION: i16 = -24;
/// The site's ELF address, or 0 for a kprobe.
pub const SITE_ADDRESS: i16 = -32;
/// The number that the hit will carry.
pub const SITE_NUMBER: i16 = -40;
/// When the probe fired.
pub const TIME: i16 = -48;
/// How many bytes of a string come before the page that was last tried.
pub const READABLE_BYTES: i16 = -56;
/// Receives the byte that is read to bring a page in.
pub const TOUCHED_BYTE: i16 = -64;
/// A `task_struct`'s address, as a key to the map of threads in a scope.
pub const TASK: i16 = -72;
/// The first of the words that a part of one program may use as it likes. They go down to -255.
pub const OWN: i16 = -80;
/// A thread's value in that map, of up to 128 bytes. The rest of the stack is left to the functions that
/// a program calls.
pub const THREAD_VALUE: i16 = -384;
