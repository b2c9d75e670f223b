//! The kernel's helper functions that our programs call.

/// The numbers of the kernel's functions.
#[derive(Clone, Copy)]
pub enum Helper {
    MapLookup = 1,
    MapUpdate = 2,
    MapDelete = 3,
    MonotonicTime = 5,
    CurrentIds = 14,
    CurrentName = 16,
    CurrentTask = 35,
    ReadResident = 112,
    ReadKernel = 113,
    ReadResidentText = 114,
    ReadKernelText = 115,
    CurrentIdsInNamespace = 120,
    RingReserve = 131,
    RingSubmit = 132,
    RingQuery = 134,
    ReadPagingIn = 148,
    AttachCookie = 174,
}
