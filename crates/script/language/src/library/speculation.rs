//! Output that is held back until the script commits or discards it.

use super::{Builtin, integer};
use crate::limits;
use crate::parse::Type::{Integer, Text};
use crate::run::RuntimeValue;
use rustc_hash::FxHashMap;

pub const FUNCTIONS: &[Builtin] = &[
    integer("speculation", &[], |m, _| {
        m.state.speculations.last_id += 1;
        Ok(m.state.speculations.last_id.into())
    }),
    integer("speculate", &[Integer, Text], |m, a| {
        m.state.speculations.hold(a[0].integer(), a[1].text()).map(|()| RuntimeValue::default())
    }),
    integer("commit", &[Integer], |m, a| {
        let text = m.state.speculations.take(a[0].integer());
        m.write(&text);
        Ok(RuntimeValue::default())
    }),
    integer("discard", &[Integer], |m, a| {
        m.state.speculations.take(a[0].integer());
        Ok(RuntimeValue::default())
    }),
];

#[derive(Default)]
pub struct Speculations {
    last_id: i64,
    held: FxHashMap<i64, String>,
    bytes: usize,
}

impl Speculations {
    fn hold(&mut self, id: i64, text: &str) -> Result<(), String> {
        if self.bytes + text.len() > limits::SPECULATION_BYTES {
            return Err(format!("speculations hold over {} MiB", limits::SPECULATION_BYTES >> 20));
        }
        if self.held.len() == limits::SPECULATIONS && !self.held.contains_key(&id) {
            return Err(format!("over {} speculations are open", limits::SPECULATIONS));
        }
        self.bytes += text.len();
        self.held.entry(id).or_default().push_str(text);
        Ok(())
    }

    fn take(&mut self, id: i64) -> String {
        let text = self.held.remove(&id).unwrap_or_default();
        self.bytes -= text.len();
        text
    }
}
