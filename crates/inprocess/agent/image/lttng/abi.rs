//! The structures that programs built with LTTng-UST 2.13 to 2.15 share with its library, as far
//! as we use them. Later versions only add members at their ends. A test compares each offset
//! here with the installed headers.

use core::ffi::c_char;
use core::sync::atomic::{AtomicI32, AtomicUsize};

/// That of LTTng-UST 2.13, and that of 2.14 to 2.16, which adds blobs and counters.
pub const PROVIDER_MAJORS: [u32; 2] = [3, 4];

pub mod kind {
    pub const INTEGER: u32 = 0;
    pub const STRING: u32 = 1;
    pub const FLOAT: u32 = 2;
    pub const ENUM: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const SEQUENCE: u32 = 6;
    pub const FIXED_BLOB: u32 = 8;
    pub const COUNTED_BLOB: u32 = 9;
}

/// Ends with a zero byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub *const c_char);

// SAFETY: the text is never written.
unsafe impl Sync for Text {}

/// What a call site looks at.
#[repr(C)]
pub struct Tracepoint {
    pub struct_size: u32,
    pub provider_name: Text,
    pub event_name: Text,
    pub state: AtomicI32,
    /// The address of some [`Probe`]s, which end with a null one.
    pub probes: AtomicUsize,
    pub tracepoint_provider_ref: usize,
    pub signature: Text,
}

#[repr(C)]
pub struct Probe {
    pub func: usize,
    pub data: usize,
}

/// The start of each kind of type. It says which it is.
#[repr(C)]
pub struct Type {
    pub kind: u32,
    pub struct_size: u32,
}

#[repr(C)]
pub struct IntegerType {
    pub parent: Type,
    /// In bits, as is the alignment.
    pub size: u32,
    pub alignment: u16,
    /// 1 if signed, 2 if in the other byte order.
    pub flags: u8,
    pub base: u32,
}

#[repr(C)]
pub struct FloatType {
    pub parent: Type,
    pub exp_dig: u32,
    pub mant_dig: u32,
    pub alignment: u16,
    /// 1 if in the other byte order.
    pub flags: u8,
}

#[repr(C)]
pub struct EnumType {
    pub parent: Type,
    pub desc: Option<&'static EnumDesc>,
    pub container_type: Option<&'static Type>,
}

#[repr(C)]
pub struct ArrayType {
    pub parent: Type,
    pub elem_type: Option<&'static Type>,
    pub length: u32,
    pub alignment: u32,
    pub encoding: u32,
}

#[repr(C)]
pub struct FixedBlobType {
    pub parent: Type,
    pub length: usize,
}

#[repr(C)]
pub struct SequenceType {
    pub parent: Type,
    pub length_name: usize,
    pub elem_type: Option<&'static Type>,
    pub alignment: u32,
    pub encoding: u32,
}

#[repr(C)]
pub struct EnumValue {
    pub value: u64,
    pub flags: u8,
}

#[repr(C)]
pub struct EnumEntry {
    pub struct_size: u32,
    pub start: EnumValue,
    pub end: EnumValue,
    pub string: Text,
    /// 1 if its value follows the previous entry's.
    pub options: u32,
}

#[repr(C)]
pub struct EnumDesc {
    pub struct_size: u32,
    pub name: Text,
    pub entries: usize,
    pub nr_entries: u32,
}

#[repr(C)]
pub struct EventField {
    pub struct_size: u32,
    pub name: Text,
    pub r#type: Option<&'static Type>,
    /// 1 if it is not written, 2 if filters do not see it.
    pub flags: u8,
}

#[repr(C)]
pub struct TracepointClass {
    pub struct_size: u32,
    pub fields: usize,
    pub nr_fields: usize,
    pub probe_callback: usize,
    pub signature: Text,
}

#[repr(C)]
pub struct EventDesc {
    pub struct_size: u32,
    pub event_name: Text,
    pub probe_desc: usize,
    pub tp_class: Option<&'static TracepointClass>,
    pub loglevel: Option<&'static Option<&'static i32>>,
}

#[repr(C)]
pub struct ProbeDesc {
    pub struct_size: u32,
    pub provider_name: Text,
    pub event_desc: usize,
    pub nr_events: u32,
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub struct ProbeCtx {
    pub struct_size: u32,
    pub ip: usize,
}

/// The rest are ours to make, and a provider reads them.
#[repr(C)]
pub struct EventCommon {
    pub struct_size: u32,
    pub r#priv: usize,
    pub r#type: u32,
    pub child: usize,
    pub enabled: i32,
    pub eval_filter: i32,
    pub run_filter: usize,
}

#[repr(C)]
pub struct EventRecorder {
    pub struct_size: u32,
    pub parent: usize,
    pub r#priv: usize,
    pub chan: usize,
}

#[repr(C)]
pub struct ChannelBuffer {
    pub struct_size: u32,
    pub parent: usize,
    pub r#priv: usize,
    pub ops: usize,
}

#[repr(C)]
pub struct ChannelCommon {
    pub struct_size: u32,
    pub r#priv: usize,
    pub r#type: u32,
    pub child: usize,
    pub enabled: i32,
    pub session: usize,
}

#[repr(C)]
pub struct Session {
    pub struct_size: u32,
    pub r#priv: usize,
    pub active: i32,
}

#[repr(C)]
pub struct ChannelBufferOps {
    pub struct_size: u32,
    pub r#priv: usize,
    pub event_reserve: unsafe extern "C" fn(&mut RingBufferCtx) -> i32,
    pub event_commit: unsafe extern "C" fn(&mut RingBufferCtx),
    pub event_write: unsafe extern "C" fn(&mut RingBufferCtx, *const u8, usize, usize),
    pub event_strcpy: unsafe extern "C" fn(&mut RingBufferCtx, *const u8, usize),
    pub event_pstrcpy_pad: unsafe extern "C" fn(&mut RingBufferCtx, *const u8, usize),
}

/// On the provider's stack for one event. Once it has reserved, it reads none of this again.
#[repr(C)]
pub struct RingBufferCtx {
    pub struct_size: u32,
    pub client_priv: usize,
    pub data_size: usize,
    pub largest_align: i32,
    pub probe_ctx: *const ProbeCtx,
    pub r#priv: *mut u8,
}
