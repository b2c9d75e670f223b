//! The metadata file, which says how a trace's streams are laid out.

mod blocks;
mod declarations;
mod text;
mod tokens;
mod types;

use std::path::Path;
use std::rc::Rc;
pub use types::{Integer, Member, Type, TypeKind};

#[derive(Default)]
pub struct Metadata {
    /// The trace's byte order. It is `None` until the `trace` block has been read.
    pub is_big_endian: Option<bool>,
    pub uuid: Option<String>,
    pub packet_header: Option<Rc<Type>>,
    pub environment: Vec<(String, String)>,
    pub clocks: Vec<Clock>,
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

impl Metadata {
    /// Returns the declarations that precede any problem, and that problem with its file and
    /// position.
    pub fn read(path: &Path) -> (Self, Option<String>) {
        let (text, cut) = text::load(path);
        let mut metadata = Self::default();
        let error = blocks::parse(&text, &mut metadata).err().map(|error| {
            let before = &text[..error.offset];
            let line = before.split(|&byte| byte == b'\n').count();
            let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
            format!("{}:{line}:{column}: {}", path.display(), error.message)
        });
        (metadata, cut.map(|cause| format!("{}: {cause}", path.display())).or(error))
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
