//! Small records and recordings for unit tests.

use std::fs::File;
use tracewright_recording::{
    Body, Ending, EventTypeId, Frame, Holders, Info, Lock, LockId, LockKind, Module, ModuleId,
    ModuleKind, Name, Origin, Record, Recording, StackEnd, StackId, Thread, Unnamed, Wait, WaitEnd,
    Writer,
};
use tracewright_schema::{EventKind, EventType, Values};

pub const MAIN: Thread = Thread { pid: 1, tid: 1 };
pub const WORKER: Thread = Thread { pid: 1, tid: 2 };

pub fn record(time: u64, thread: Thread, body: Body) -> Record {
    Record { time, thread, body }
}

pub fn enter(event_type: EventTypeId, stack: Option<StackId>) -> Body<'static> {
    Body::Event { event_type, values: Values::default(), stack }
}

pub fn leave(event_type: EventTypeId, duration: u64) -> Body<'static> {
    Body::Leave { event_type, duration, unwound: false, result: Values::default() }
}

/// A wait for the mutex that every [`Builder`] defines.
pub fn wait(duration: u64, stack: StackId, holders: Holders) -> Wait {
    Wait { lock: LockId(0), duration, stack, end: WaitEnd::Taken, holders }
}

/// Writes a sampled recording of 1,000 ns, with the threads `main` and `worker`.
pub struct Builder {
    file: File,
    writer: Writer,
    modules: Vec<(&'static str, ModuleId)>,
    next_address: u64,
}

impl Builder {
    pub fn new() -> Self {
        Self::with(Info::default())
    }

    /// Like [`Self::new`], with further sources.
    pub fn with(info: Info) -> Self {
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap()).unwrap();
        writer.describe(&Info { sample_period: Some(1), ..info });
        let origin = Origin::FirstUsed(StackId::empty(StackEnd::NotRecorded));
        writer.intern_lock(Lock { kind: LockKind::Mutex, origin });
        writer.record(&record(0, MAIN, Body::Rename { comm: "main" }));
        writer.record(&record(0, WORKER, Body::Rename { comm: "worker" }));
        let modules = ["app", "libz", "libc.so.6"].map(|name| {
            let module = Module { kind: ModuleKind::Elf, path: name.into(), build_id: None };
            (name, writer.add_module(&module))
        });
        Self { file, writer, modules: modules.into(), next_address: 0 }
    }

    /// Defines a stack from `MODULE:FUNCTION` names, outermost first. The modules are `app`, `libz`
    /// and `libc.so.6`. `app:outer+inner` is one frame, in which `inner` is inlined. A function such
    /// as `0x10` has no symbol.
    pub fn stack(&mut self, names: &[&str]) -> StackId {
        self.stack_ending(StackEnd::Complete, names)
    }

    /// Like [`Self::stack`], for a stack that goes no further for this reason.
    pub fn stack_ending(&mut self, end: StackEnd, names: &[&str]) -> StackId {
        let mut stack = StackId::empty(end);
        for name in names {
            let (module, function) = name.split_once(':').unwrap();
            self.next_address += 1;
            let frame = self.writer.intern_frame(Frame::new(
                self.modules.iter().find(|(name, _)| *name == module).unwrap().1,
                self.next_address,
                false,
            ));
            let name = |function: &str| Name {
                function: function.into(),
                unnamed: function.starts_with("0x").then_some(Unnamed::NoSymbol),
                ..Name::default()
            };
            self.writer.name_frame(frame, &function.rsplit('+').map(name).collect::<Vec<_>>());
            stack = self.writer.intern_stack(stack, frame);
        }
        stack
    }

    /// Defines an event type with no fields.
    pub fn event_type(&mut self, name: &str, kind: EventKind) -> EventTypeId {
        let plain = EventType::from_signature("event.6.app.plain", [].into_iter()).unwrap();
        self.writer.add_event_type(&EventType { name: name.into(), kind, ..plain })
    }

    pub fn add(&mut self, time: u64, thread: Thread, body: Body) {
        self.writer.record(&record(time, thread, body));
    }

    pub fn finish(self) -> Recording {
        self.writer.finish(&Ending { time: 1000, source_was_cut: false }).unwrap();
        Recording::open(self.file).unwrap()
    }
}
