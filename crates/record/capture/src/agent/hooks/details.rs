//! The values and the stack of one hit.

use super::signature::Signature;
use crate::agent::stacks::RecordStack;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Writer;
use tracewright_schema::Values;

/// The stack and the snapshot of one hit, as the probe captured them.
pub struct CapturedValues<'a> {
    pub stack: Option<RecordStack>,
    pub snapshot: &'a [u8],
}

/// The values of one hit, decoded as its record holds them.
pub struct Details {
    pub words: Vec<u64>,
    data: Vec<u8>,
}

impl Details {
    pub fn read(signature: &Signature, snapshot: &[u8], name: &str, writer: &mut Writer) -> Self {
        let mut words = Vec::with_capacity(signature.parameters.len() + 1);
        let mut data = Vec::new();
        if !signature.read(snapshot, &mut words, &mut data) {
            let message =
                format!("some arguments of `{name}` could not be read, and are shown as 0");
            writer.warn(Diagnostic::new(
                message,
                "they lie in memory that is unmapped, or that a sandbox hides",
            ));
        }
        Self { words, data }
    }

    pub fn values(&self) -> Values<'_> {
        Values { words: &self.words, data: &self.data }
    }
}
