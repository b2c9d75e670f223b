//! Joins each stack in a ring with the extras that a filter has written just before it.

use tracewright_ingest::perf_event::{Fields, Header, Short, record_type};
use tracewright_ingest::{Extras, InputRecord, Kind};
use tracewright_recording::Thread;

pub struct PendingExtras {
    /// The id of the event that they come from.
    event_id: u64,
    thread: Thread,
    extras: Extras,
}

impl PendingExtras {
    pub fn new(event_id: u64) -> Self {
        Self { event_id, thread: Thread::default(), extras: Extras::default() }
    }

    /// Returns whether the record is one of extras. Any definitions in it go to `out`.
    pub fn take(&mut self, header: Header, body: &[u8], out: &mut Vec<InputRecord>) -> bool {
        let found = (header.kind == record_type::SAMPLE).then(|| self.stream_in(Fields(body)).ok());
        let Some((thread, stream)) = found.flatten() else { return false };
        if std::mem::replace(&mut self.thread, thread) != thread {
            self.extras = Extras::default();
        }
        self.extras.read(stream).expect("the filter writes whole entries");
        out.extend(self.extras.take_definitions(thread));
        true
    }

    /// Each of our samples starts with its thread, its time and its event's id.
    fn stream_in<'a>(&self, mut fields: Fields<'a>) -> Result<(Thread, &'a [u8]), Short> {
        let thread = Thread { pid: fields.u32()?, tid: fields.u32()? };
        let _time = fields.u64()?;
        fields.u64().ok().filter(|&id| id == self.event_id).ok_or(Short)?;
        // The kernel pads the bytes, so that they end on a word together with their size.
        let size = fields.u32()? & !7;
        Ok((thread, fields.take(size.into())?))
    }

    /// Takes the next record that is not one of extras. If that tells of a loss, their stack may be gone.
    pub fn give_to(&mut self, record: &mut InputRecord) {
        let user = match &mut record.kind {
            Kind::Sample(sample) => &mut sample.user,
            Kind::SwitchStack(user) => user,
            Kind::Lost { .. } => return self.extras = Extras::default(),
            _ => return,
        };
        let extras = std::mem::take(&mut self.extras);
        if record.thread == self.thread {
            *user = std::mem::take(user).with(extras);
        }
    }
}
