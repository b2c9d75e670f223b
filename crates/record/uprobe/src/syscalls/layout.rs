//! The memory that the programs share.
//!
//! `Context` points to the thread's [`ThreadState`], `Record` to the CPU's scratch memory, and `Entry`
//! to the call's plan.

use crate::ProcessTable;
use crate::ring::Maps;
use crate::scope::Filter;
use std::os::fd::OwnedFd;

/// What the programs refer to.
pub struct Environment<'a> {
    pub filter: &'a Filter,
    pub maps: &'a Maps,
    pub plans: &'a OwnedFd,
    pub scratch: &'a OwnedFd,
    pub rules: Option<&'a OwnedFd>,
    pub with_stacks: bool,
    /// `None` unless stacks get their extras.
    pub processes: Option<&'a ProcessTable>,
}

/// A thread's value in the map of the scope.
#[repr(C)]
pub struct ThreadState {
    pub membership: u64,
    /// One more than the index of the plan for the call that it is in, or 0 outside any.
    pub row: u64,
    /// The first word of that call's steps, without the flags that tell them apart.
    pub call: u64,
    pub sp: u64,
    /// Their word that counts losses.
    pub losses: u64,
    /// Not zero if some memory could not be read at the call's entry.
    pub needs_retry: u64,
    /// How many bytes the record has so far. Here the verifier does not follow its value.
    pub size: u64,
    /// There is one to spare, so that the last has a next.
    pub arguments: [u64; 7],
}

/// The offset of a field of [`ThreadState`].
macro_rules! state {
    ($field:ident) => {
        std::mem::offset_of!(crate::syscalls::layout::ThreadState, $field) as i16
    };
}
pub(super) use state;
