//! A trace's metadata, compiled: a plan for each class of stream and of event.

use super::compile::{Compiler, MAX_PARTS, Scope};
use super::metadata::{Clock, EventClass, Metadata, StreamClass, scope};
use super::plan::{Slot, Step};
use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, HashSet};
use tracewright_recording::EventTypeId;
use tracewright_schema::{EventKind, EventType, Field, FieldKind, Level};
use tracewright_sort::SharedSort;

/// The log level that LTTng gives an event that states none.
const DEBUG_LINE: u64 = 13;
const LEAST_SEVERE: u64 = 14;

pub struct TracePlan {
    pub packet_header: Scope,
    pub streams: BTreeMap<u64, StreamPlan>,
    /// How many slots a decoder needs for any packet or event of this trace.
    pub slots: usize,
    /// Why some events have no plan.
    pub problems: Vec<String>,
}

pub struct StreamPlan {
    pub clock: Clock,
    pub is_of_kernel: bool,
    pub packet_context: Scope,
    /// The steps for an event's header, and for the contexts that every event has.
    pub prefix: Vec<Step>,
    pub pid: Option<Slot>,
    pub tid: Option<Slot>,
    pub comm: Option<Slot>,
    /// Sorted by id.
    events: Vec<EventPlan>,
}

pub struct EventPlan {
    id: u64,
    pub steps: Vec<Step>,
    /// Where each field of `event_type` is found.
    pub slots: Vec<Slot>,
    pub event_type: EventType,
    pub recorded_as: OnceCell<EventTypeId>,
}

impl TracePlan {
    pub fn of(metadata: &Metadata) -> Result<Self, String> {
        let parts_left = Cell::new(MAX_PARTS);
        let mut compiler = Compiler::new(metadata.is_big_endian == Some(true), &parts_left);
        let packet_header = compiler.scope(scope::PACKET_HEADER, &metadata.packet_header)?;
        let mut plan = Self {
            packet_header,
            streams: BTreeMap::new(),
            slots: compiler.slots,
            problems: Vec::new(),
        };
        let mut events = BTreeMap::<_, Vec<_>>::new();
        metadata
            .events
            .iter()
            .for_each(|event| events.entry(event.stream).or_default().push(event));
        let implied = metadata.streams.is_empty().then(StreamClass::default);
        for class in metadata.streams.iter().chain(&implied) {
            let events = events.remove(&class.id).unwrap_or_default();
            plan.add(metadata, class, &events, compiler.fork()?)?;
        }
        Ok(plan)
    }

    fn add(
        &mut self,
        metadata: &Metadata,
        class: &StreamClass,
        classes: &[&EventClass],
        mut compiler: Compiler,
    ) -> Result<(), String> {
        let packet_context = compiler.scope(scope::PACKET_CONTEXT, &class.packet_context)?;
        let mut prefix = compiler.scope(scope::EVENT_HEADER, &class.event_header)?.steps;
        let mut context = compiler.scope(scope::COMMON_CONTEXT, &class.event_context)?;
        let is_of_kernel = metadata.is_of_kernel();
        // The ids that user space has too come first, so that the two domains' threads match.
        let pid = context.number("vpid").or(context.number("pid").filter(|_| is_of_kernel));
        let tid = context.number("vtid").or(context.number("tid").filter(|_| is_of_kernel));
        // Without a thread id there is no thread to name, so `procname` stays an ordinary field.
        let is_comm = |field: &Field| field.name == "procname" && field.kind == FieldKind::Text;
        let comm = tid.and(context.fields.iter().find(|(f, _)| is_comm(f)).map(|&(_, slot)| slot));
        context.fields.retain(|&(_, slot)| ![pid, tid, comm].contains(&Some(slot)));
        // What the kernel does is often about a CPU, which only the packet names.
        let cpu =
            packet_context.fields.iter().filter(|(it, _)| is_of_kernel && it.name == "cpu_id");
        context.fields.extend(cpu.cloned());
        prefix.append(&mut context.steps);
        self.slots = self.slots.max(compiler.slots);
        let mut events = Vec::new();
        for class in classes {
            let mut compiler = compiler.fork()?;
            match EventPlan::of(class, &context, &mut compiler) {
                Ok(event) => events.push(event),
                Err(cause) => self.problems.push(format!("in `{}`, {cause}", class.name)),
            }
            self.slots = self.slots.max(compiler.slots);
        }
        events.shared_sort_by_key(|event| event.id);
        let clock = metadata.clock_of(class);
        let plan =
            StreamPlan { clock, is_of_kernel, packet_context, prefix, pid, tid, comm, events };
        self.streams.insert(class.id, plan);
        Ok(())
    }
}

impl StreamPlan {
    #[inline]
    pub fn event(&self, id: u64) -> Option<&EventPlan> {
        self.events.get(id as usize).filter(|event| event.id == id).or_else(|| {
            self.events.get(self.events.binary_search_by_key(&id, |event| event.id).ok()?)
        })
    }
}

impl EventPlan {
    /// Contexts become fields, after the payload's.
    fn of(class: &EventClass, shared: &Scope, compiler: &mut Compiler) -> Result<Self, String> {
        let Scope { mut steps, fields: own, .. } =
            compiler.scope(scope::OWN_CONTEXT, &class.context)?;
        let payload = compiler.scope(scope::PAYLOAD, &class.payload)?;
        steps.extend(payload.steps);
        compiler.spend(shared.fields.iter().map(|(field, _)| 1 + field.labels.len()).sum())?;
        let all = payload.fields.into_iter().chain(shared.fields.iter().cloned()).chain(own);
        let (mut fields, slots): (Vec<Field>, _) = all.unzip();
        let mut taken = HashSet::new();
        for (index, field) in fields.iter_mut().enumerate() {
            if !taken.insert(field.name.clone()) {
                field.name = format!("{}_{index}", field.name);
            }
        }
        let level = Level(class.level.unwrap_or(DEBUG_LINE).min(LEAST_SEVERE) as u8);
        let name = class.name.clone();
        let kind = EventKind::Event;
        let event_type = EventType { name, kind, level, module: None, fields, result: None };
        Ok(Self { id: class.id, steps, slots, event_type, recorded_as: OnceCell::new() })
    }
}
