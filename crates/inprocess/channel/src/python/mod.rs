//! Finds CPython in a module, and walks the frames of one of its threads.
//!
//! The agent and `stacks` run this code. The kernel runs a BPF program that does the same, from the same
//! [`Layout`]. Only 64-bit, little-endian interpreters are read.

mod layout;
mod walk;

pub use layout::{Layout, MAX_OBJECT_BYTES, Version};
pub use walk::{ASCII, COMPACT, HASHED_BYTES, Memory, Part, SEEN_KEYS, ThreadIdentity, Walk};

/// The variable from which all of an interpreter's state can be reached.
pub const RUNTIME_SYMBOL: &str = "_PyRuntime";
/// The function that runs Python's code. A module that has both is an interpreter.
pub const LOOP_SYMBOL: &str = "_PyEval_EvalFrameDefault";

/// A module, in its file or in memory.
pub trait Image {
    /// The address of a symbol that it defines.
    fn symbol(&self, name: &str) -> Option<u64>;

    /// Fills all of `into` from the data at `address`, and returns whether it could.
    fn read(&self, address: u64, into: &mut [u8]) -> bool;
}

impl Version {
    /// Finds the version of the interpreter in a module, from its symbols.
    pub fn of(image: &impl Image) -> Option<Self> {
        // Each of these came with that version. `Py_Version` came with 3.11.
        const MARKS: [(&str, u8); 4] =
            [("Py_NewRef", 10), ("PyCMethod_New", 9), ("PyConfig_Read", 8), (RUNTIME_SYMBOL, 7)];
        let mut word = [0; 4];
        if image.symbol("Py_Version").is_some_and(|address| image.read(address, &mut word)) {
            return Some(Self::from_hex(u32::from_le_bytes(word)));
        }
        let (_, minor) = MARKS.into_iter().find(|(name, _)| image.symbol(name).is_some())?;
        Some(Self { major: 3, minor, is_prerelease: false })
    }
}
