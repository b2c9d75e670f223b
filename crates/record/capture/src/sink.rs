//! Where a collector puts what it has decoded.

use crate::item::Item;
use tracewright_ingest::{Converter, InputRecord, Modules, TimeOrder};
use tracewright_recording::Writer;

/// Hot events go straight to the writer. The rest waits in line, to be taken in time order.
pub struct Sink<'a> {
    pub order: &'a mut TimeOrder<Item>,
    pub writer: &'a mut Writer,
    pub modules: &'a mut Modules,
}

impl<'a> Sink<'a> {
    pub fn new(order: &'a mut TimeOrder<Item>, converter: &'a mut Converter) -> Self {
        let (writer, modules) = converter.writer_and_modules();
        Self { order, writer, modules }
    }

    pub fn push(&mut self, record: InputRecord) {
        self.order.push(Item::Record(record));
    }
}
