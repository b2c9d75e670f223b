//! The metadata file, which says how a trace's streams are laid out.

mod json;
mod text;
mod tsdl;
mod types;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::Path;
use std::rc::Rc;
pub use types::{
    Encoding, Integer, Length, Location, Meaning, Member, Role, Type, TypeKind, WideEncoding,
};

/// The scopes, in the order in which they are stored. Each has the name that starts a whole path.
pub mod scope {
    pub const PACKET_HEADER: &str = "trace.packet.header";
    pub const PACKET_CONTEXT: &str = "stream.packet.context";
    pub const EVENT_HEADER: &str = "stream.event.header";
    pub const COMMON_CONTEXT: &str = "stream.event.context";
    pub const OWN_CONTEXT: &str = "event.context";
    pub const PAYLOAD: &str = "event.fields";
}

#[derive(Default)]
pub struct Metadata {
    /// The trace's byte order. It is `None` until the metadata's first facts have been read.
    pub is_big_endian: Option<bool>,
    pub uuid: Option<String>,
    pub packet_header: Option<Rc<Type>>,
    pub environment: Vec<(String, String)>,
    /// By their names.
    pub clocks: HashMap<Rc<str>, Clock>,
    pub streams: Vec<StreamClass>,
    pub events: Vec<EventClass>,
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// Ticks a second.
    pub frequency: u64,
    /// Nanoseconds from 1970 to tick 0.
    pub offset: i128,
}

#[derive(Default)]
pub struct StreamClass {
    pub id: u64,
    /// The name of its clock.
    pub clock: Option<Rc<str>>,
    pub packet_context: Option<Rc<Type>>,
    pub event_header: Option<Rc<Type>>,
    pub event_context: Option<Rc<Type>>,
}

pub struct EventClass {
    pub name: String,
    pub id: u64,
    pub stream: u64,
    pub level: Option<u64>,
    pub context: Option<Rc<Type>>,
    pub payload: Option<Rc<Type>>,
}

pub const NANOSECONDS: u64 = 1_000_000_000;

impl Clock {
    /// Tick 0 is so many seconds and ticks after 1970.
    fn new(frequency: NonZeroU64, seconds: i128, ticks: i128) -> Self {
        let in_nanoseconds = |it: i128| it.clamp(-1 << 64, 1 << 64) * i128::from(NANOSECONDS);
        let offset = in_nanoseconds(seconds) + in_nanoseconds(ticks) / i128::from(frequency.get());
        Self { frequency: frequency.get(), offset }
    }
}

/// What is wrong with the metadata's text, and at which byte.
pub struct ParseError {
    pub offset: usize,
    pub message: String,
}

impl Metadata {
    /// Returns the declarations that precede any problem, and that problem with its file and
    /// position.
    pub fn read(path: &Path) -> (Self, Option<String>) {
        let (text, cut) = text::load(path);
        let mut metadata = Self::default();
        let parse = if json::recognises(&text) { json::parse } else { tsdl::parse };
        let error = parse(&text, &mut metadata).err().map(|error| {
            let before = &text[..error.offset];
            let line = before.split(|&byte| byte == b'\n').count();
            let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
            format!("{}:{line}:{column}: {}", path.display(), error.message)
        });
        (metadata, cut.map(|cause| format!("{}: {cause}", path.display())).or(error))
    }

    /// A stream that names no clock has the trace's only one, or else counts nanoseconds.
    pub fn clock_of(&self, stream: &StreamClass) -> Clock {
        let named = stream.clock.as_ref().and_then(|name| self.clocks.get(name));
        let only = self.clocks.values().next().filter(|_| self.clocks.len() == 1);
        named.or(only).copied().unwrap_or(Clock { frequency: NANOSECONDS, offset: 0 })
    }

    pub fn is_of_kernel(&self) -> bool {
        self.variable("domain") == Some("kernel")
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
