//! Names and stacks go out once, with the first packet that uses them.

use super::messages::{Callstack, Frame, Interned, InternedText, Mapping};
use rustc_hash::FxHashMap;
use std::os::unix::ffi::OsStrExt;
use tracewright_recording::{ModuleId, Recording, StackId};

/// The id of each text in one of Perfetto's tables.
#[derive(Default)]
struct Texts(FxHashMap<Vec<u8>, u64>);

impl Texts {
    fn id(&mut self, text: &[u8], pending: impl FnOnce(InternedText)) -> u64 {
        if let Some(&id) = self.0.get(text) {
            return id;
        }
        let id = self.0.len() as u64 + 1;
        self.0.insert(text.into(), id);
        pending(InternedText { id: Some(id), text: Some(text.into()) });
        id
    }
}

/// Gives ids to names, frames and stacks.
#[derive(Default)]
pub struct Interner {
    /// The new definitions, which the next packet has to carry.
    pub pending: Option<Interned>,
    event_names: Texts,
    function_names: Texts,
    path_parts: Texts,
    build_ids: Texts,
    mappings: FxHashMap<Option<ModuleId>, u64>,
    /// By the ids of a function's name and its mapping, and an address.
    frames: FxHashMap<[u64; 3], u64>,
    callstacks: FxHashMap<StackId, u64>,
}

impl Interner {
    pub fn event_name(&mut self, name: &str) -> u64 {
        let pending = |text| self.pending.get_or_insert_default().event_names.push(text);
        self.event_names.id(name.as_bytes(), pending)
    }

    pub fn callstack(&mut self, recording: &Recording, stack: StackId) -> u64 {
        if let Some(&id) = self.callstacks.get(&stack) {
            return id;
        }
        let mut frames = Vec::new();
        for (frame, at) in recording.locations(stack) {
            let frame = recording.definitions.frame(frame);
            let mapping = self.mapping(recording, Some(frame.module));
            frames.push(self.frame(
                recording.names.function_name(at.function),
                mapping,
                frame.address,
            ));
        }
        if let Some(name) = recording.definitions.stacks.end(stack).placeholder_name() {
            let mapping = self.mapping(recording, None);
            frames.push(self.frame(&name, mapping, 0));
        }
        frames.reverse();
        let id = self.callstacks.len() as u64 + 1;
        self.callstacks.insert(stack, id);
        self.pending.get_or_insert_default().callstacks.push(Callstack { id: Some(id), frames });
        id
    }

    fn frame(&mut self, name: &str, mapping: u64, address: u64) -> u64 {
        let pending = self.pending.get_or_insert_default();
        let name = self.function_names.id(name.as_bytes(), |it| pending.function_names.push(it));
        let next = self.frames.len() as u64 + 1;
        *self.frames.entry([name, mapping, address]).or_insert_with(|| {
            let [id, function_name, mapping, address] = [next, name, mapping, address].map(Some);
            pending.frames.push(Frame { id, function_name, mapping, address });
            next
        })
    }

    fn mapping(&mut self, recording: &Recording, module: Option<ModuleId>) -> u64 {
        let pending = self.pending.get_or_insert_default();
        let next = self.mappings.len() as u64 + 1;
        *self.mappings.entry(module).or_insert_with(|| {
            let module = module.map(|module| recording.definitions.module(module));
            let build_id = module.and_then(|it| it.build_id.as_deref()).unwrap_or_default();
            let build_id = Some(self.build_ids.id(build_id, |it| pending.build_ids.push(it)));
            let parts = module.into_iter().flat_map(|it| &it.path).filter(|part| *part != "/");
            let path_parts = parts
                .map(|part| self.path_parts.id(part.as_bytes(), |it| pending.path_parts.push(it)))
                .collect();
            pending.mappings.push(Mapping { id: Some(next), build_id, path_parts });
            next
        })
    }
}
