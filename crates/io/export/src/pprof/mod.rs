//! pprof's profiles: stacks with their sums, named so that pprof needs no binaries.

mod messages;

use messages::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use prost::Message;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use tracewright_analysis::{ChargeKind, HeapTotals, Summary, Unit};
use tracewright_recording::{
    CodeSegment, FrameId, ModuleId, ModuleKind, Recording, StackEnd, StackId,
};

struct Builder<'a> {
    recording: &'a Recording,
    profile: Profile,
    strings: FxHashMap<String, u64>,
    functions: FxHashMap<(u64, u64), u64>,
    /// A module has a mapping for each of its segments, and one for the code in none that is known.
    mappings: FxHashMap<(ModuleId, Option<CodeSegment>), u64>,
    /// An error stands for the frames that are missing.
    locations: FxHashMap<Result<FrameId, StackEnd>, u64>,
}

/// Writes a summary that was made with `Detail::ThreadNames`.
pub fn write(recording: &Recording, summary: &Summary, mut out: impl Write) -> io::Result<()> {
    let mut builder = Builder {
        recording,
        profile: Profile::default(),
        strings: FxHashMap::default(),
        functions: FxHashMap::default(),
        mappings: FxHashMap::default(),
        locations: FxHashMap::default(),
    };
    // The format reserves the first string for the empty one.
    builder.string("");
    builder.describe(summary);
    if summary.metric.is_of_memory() {
        builder.add_heap(summary);
    } else {
        builder.add_threads(summary);
    }
    out.write_all(&crate::gzip(&builder.profile.encode_to_vec()))
}

/// A sample type of a heap profile, with its unit and its value.
type HeapType = (&'static str, &'static str, fn(&HeapTotals) -> u64);

/// The first four are the usual ones, which every heap profile has.
const HEAP_TYPES: [HeapType; 7] = [
    ("alloc_objects", "count", |it| it.allocated.blocks),
    ("alloc_space", "bytes", |it| it.allocated.bytes),
    ("inuse_objects", "count", |it| it.live.blocks),
    ("inuse_space", "bytes", |it| it.live.bytes),
    ("peak_space", "bytes", |it| it.peak.bytes),
    ("leaked_space", "bytes", |it| it.leaked.bytes),
    ("mapped_space", "bytes", |it| it.mapped.bytes),
];

impl Builder<'_> {
    fn labels(&mut self, comm: Option<&str>) -> Vec<Label> {
        let labels = self.recording.info.labels.iter().map(|(key, value)| (&**key, &**value));
        let labels = labels.chain(comm.map(|comm| ("thread", comm)));
        labels.map(|(key, text)| Label { key: self.string(key), text: self.string(text) }).collect()
    }

    fn add_threads(&mut self, summary: &Summary) {
        for (comm, stacks) in &summary.by_comm {
            let labels = self.labels(comm.as_deref());
            for (stack, weight) in stacks.stacks() {
                let locations = self.stack(stack);
                let count = summary.metric.pprof_count.map(|_| weight.count);
                let values = count.into_iter().chain([weight.value]).collect();
                self.profile.samples.push(Sample { locations, values, labels: labels.clone() });
            }
        }
    }

    fn add_heap(&mut self, summary: &Summary) {
        let chosen = summary.metric.pprof_value;
        let (usual, others) = HEAP_TYPES.split_at(4);
        let types: Vec<_> = usual.iter().chain(others.iter().filter(|it| it.0 == chosen)).collect();
        self.profile.sample_types =
            types.iter().map(|(name, unit, _)| self.value_type(name, unit)).collect();
        self.profile.default_sample_type = self.string(chosen);
        self.profile.period_type = Some(self.value_type("space", "bytes"));
        self.profile.period = self.recording.info.heap_interval.unwrap_or(1);
        let labels = self.labels(None);
        for (stack, totals) in &summary.heap.stacks {
            let values = types.iter().map(|(.., value)| value(totals)).collect();
            let locations = self.stack(*stack);
            self.profile.samples.push(Sample { locations, values, labels: labels.clone() });
        }
    }

    /// Fills in all of the profile but its samples.
    fn describe(&mut self, summary: &Summary) {
        let metric = summary.metric;
        let unit = match metric.unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count => "count",
        };
        let count = metric.pprof_count.map(|name| self.value_type(name, "count"));
        let value = self.value_type(metric.pprof_value, unit);
        let Recording { info, definitions, .. } = self.recording;
        // pprof shows the last type unless it is asked for another.
        self.profile.sample_types = count.into_iter().chain([value]).collect();
        self.profile.period_type = Some(value);
        self.profile.period =
            info.sample_period.filter(|_| metric.kinds == [ChargeKind::Sample]).unwrap_or(1);
        self.profile.time_nanos = info.unix_start.unwrap_or(0);
        self.profile.duration_nanos = self.recording.duration();
        for warning in &summary.warnings {
            let comment = self.string(&format!("warning: {}", warning.message));
            self.profile.comments.push(comment);
        }
        // pprof takes the first mapping for the program's.
        let mut modules = summary.profile.by_module(self.recording).into_iter().map(|(id, _)| id);
        let program = modules.find(|&id| {
            let module = definitions.module(id);
            module.kind == ModuleKind::Elf
                && !module.name().contains(".so")
                && module.path.is_absolute()
        });
        if let Some(module) = program {
            self.mapping(module, definitions.segments.iter().find(|it| it.module == module));
        }
    }

    fn value_type(&mut self, name: &str, unit: &str) -> ValueType {
        ValueType { name: self.string(name), unit: self.string(unit) }
    }

    fn string(&mut self, text: &str) -> u64 {
        *self.strings.entry(text.into()).or_insert_with(|| {
            self.profile.strings.push(text.into());
            self.profile.strings.len() as u64 - 1
        })
    }

    fn line(&mut self, function: &str, file: &str, line: Option<u32>) -> Line {
        let name = self.string(function);
        let filename = self.string(file);
        let function = *self.functions.entry((name, filename)).or_insert_with(|| {
            let id = self.profile.functions.len() as u64 + 1;
            self.profile.functions.push(Function { id, name, filename });
            id
        });
        Line { function, line: line.unwrap_or(0).into() }
    }

    /// pprof takes `address - memory_start + file_offset` for a place in the file.
    fn mapping(&mut self, module_id: ModuleId, segment: Option<&CodeSegment>) -> u64 {
        let key = (module_id, segment.copied());
        if let Some(&id) = self.mappings.get(&key) {
            return id;
        }
        let module = self.recording.definitions.module(module_id);
        let id = self.mappings.len() as u64 + 1;
        let mapping = Mapping {
            id,
            memory_start: segment.map_or(0, |it| it.start),
            memory_limit: segment.map_or(0, |it| it.start.saturating_add(it.size)),
            file_offset: segment.map_or(0, |it| it.offset),
            filename: self.string(&module.path.to_string_lossy()),
            build_id: self.string(&module.build_id_in_hex().unwrap_or_default()),
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
            has_inline_frames: true,
        };
        self.profile.mappings.push(mapping);
        self.mappings.insert(key, id);
        id
    }

    fn location(&mut self, place: Result<FrameId, StackEnd>) -> u64 {
        if let Some(&id) = self.locations.get(&place) {
            return id;
        }
        let Recording { definitions, names, .. } = self.recording;
        let mut location = Location { id: self.locations.len() as u64 + 1, ..Location::default() };
        match place {
            Ok(frame) => {
                let code = definitions.frame(frame);
                let segment = definitions.segments.iter().find(|it| it.holds(code));
                location.address = code.instruction();
                location.mapping = self.mapping(code.module, segment);
                let limit = &mut self.profile.mappings[location.mapping as usize - 1].memory_limit;
                *limit = location.address.saturating_add(1).max(*limit);
                for at in names.locations(frame) {
                    let file = at.file.map_or("", |file| names.string(file));
                    location.lines.push(self.line(names.function_name(at.function), file, at.line));
                }
            }
            Err(end) => location.lines.push(self.line(
                &end.placeholder_name().unwrap_or_default(),
                "",
                None,
            )),
        }
        self.locations.insert(place, location.id);
        self.profile.locations.push(location);
        self.locations.len() as u64
    }

    fn stack(&mut self, stack: StackId) -> Vec<u64> {
        let stacks = &self.recording.definitions.stacks;
        let missing = Some(stacks.end(stack)).filter(|&end| end != StackEnd::Complete);
        stacks.frames(stack).map(Ok).chain(missing.map(Err)).map(|it| self.location(it)).collect()
    }
}
