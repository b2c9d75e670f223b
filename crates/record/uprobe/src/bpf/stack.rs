//! Places on a program's stack.

/// These three are the key to the generations that threads have seen.
pub const IDS: i16 = -16;
pub const SITE_INDEX: i16 = -8;
pub const SET: i16 = -4;
pub const GENERATION: i16 = -24;
pub const SITE_ADDRESS: i16 = -32;
pub const SITE_NUMBER: i16 = -40;
pub const TIME: i16 = -48;
pub const READABLE_BYTES: i16 = -56;
pub const TOUCHED_BYTE: i16 = -64;
pub const TASK: i16 = -72;
pub const MEMBERSHIP: i16 = -80;
