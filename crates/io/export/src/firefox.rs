//! The Firefox Profiler's processed profiles: samples as samples, and all else as markers.

use crate::fields::{self, Fields};
use crate::timeline::{self, Entry, Exporter, MEMORY_TRACKS};
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerTiming, ProcessHandle, Profile, ReferenceTimestamp, SamplingInterval,
    StackHandle, StaticSchemaMarker, StaticSchemaMarkerField, StringHandle, ThreadHandle,
    Timestamp,
};
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;
use tracewright_analysis::{Level, Selection, Slice, Summary, Task, TaskTable, VisitedRecord};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Allocation, Block, Body, ModuleKind, Pool, Record, Recording, StackId, State, Thread,
};

/// The profiler reads its file as one string, and browsers limit those to about 500 MB.
const MAX_MARKERS: u64 = 1_000_000;
/// How the library's JSON starts.
const OPENING: &str = r#"{"meta":{"#;

#[derive(Clone, Copy)]
enum Category {
    User,
    Kernel,
    Event,
    OffCpu,
    Lock,
    Health,
}

/// The name and the colour of each [`Category`], in its order.
const CATEGORIES: [(&str, CategoryColor); 6] = [
    ("User", CategoryColor::Yellow),
    ("Kernel", CategoryColor::Orange),
    ("Events and calls", CategoryColor::Green),
    ("Off CPU", CategoryColor::Gray),
    ("Locks", CategoryColor::Red),
    ("Health", CategoryColor::Magenta),
];

struct Marker {
    name: StringHandle,
    category: CategoryHandle,
    details: StringHandle,
}

impl StaticSchemaMarker for Marker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Tracewright";
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.details}");
    const TABLE_LABEL: Option<&'static str> = Self::CHART_LABEL;
    const FIELDS: &'static [StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "details",
        label: "Details",
        format: MarkerFieldFormat::String,
        flags: MarkerFieldFlags::SEARCHABLE,
    }];

    fn name(&self, _: &mut Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut Profile) -> CategoryHandle {
        self.category
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.details
    }

    fn number_field_value(&self, _: u32) -> f64 {
        unreachable!("the only field is text")
    }
}

struct Builder<'a> {
    recording: &'a Recording,
    table: TaskTable,
    profile: Profile,
    categories: [CategoryHandle; CATEGORIES.len()],
    period: u64,
    processes: FxHashMap<u32, ProcessHandle>,
    /// Each thread's handle, and the sampled time that whole periods have not yet stood for.
    threads: FxHashMap<Thread, (ThreadHandle, i64)>,
    first_thread: Option<Thread>,
    markers: u64,
    stacks: FxHashMap<(Thread, StackId), Option<StackHandle>>,
}

fn at(time: u64) -> Timestamp {
    Timestamp::from_nanos_since_reference(time)
}

fn details(fields: &Fields) -> String {
    fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// Writes the selected records as a profile with this title.
pub fn write(
    recording: &Recording,
    selection: &Selection,
    title: &str,
    out: impl Write,
) -> io::Result<Summary> {
    let period = recording.info.sample_period.unwrap_or(1_000_000).clamp(1, 1 << 40);
    let start = Duration::from_nanos(recording.info.unix_start.unwrap_or(0));
    let start = ReferenceTimestamp::from_duration_since_unix_epoch(start);
    let mut profile = Profile::new(title, start, SamplingInterval::from_nanos(period));
    profile.set_symbolicated(true);
    profile.set_os_name(&format!("Linux {}", recording.info.kernel.as_deref().unwrap_or_default()));
    let categories = CATEGORIES.map(|(name, colour)| profile.add_category(name, colour));
    let mut builder = Builder {
        recording,
        table: TaskTable::of(recording),
        profile,
        categories,
        period,
        processes: FxHashMap::default(),
        threads: FxHashMap::default(),
        first_thread: None,
        markers: 0,
        stacks: FxHashMap::default(),
    };
    let mut summary = timeline::export(recording, selection, &mut builder)?;
    if let left_out @ 1.. = builder.markers.saturating_sub(MAX_MARKERS) {
        let message = format!(
            "the last {left_out} markers, allocations and frees are left out, as the Firefox Profiler could not open more \
             than {MAX_MARKERS}"
        );
        let advice =
            "all samples are there; select a part with --since and --until, or export for Perfetto";
        summary.warnings.push(Diagnostic::new(message, advice));
    }
    summary.heap.levels.iter().for_each(|(&pid, levels)| builder.add_levels(pid, levels));
    for warning in &summary.warnings {
        let text = ["warning", &format!("{}; {}", warning.message, warning.advice)];
        builder.add_marker(
            Thread::default(),
            MarkerTiming::Instant(at(0)),
            Category::Health,
            text,
            None,
        );
    }
    // The profiler refuses a profile without a thread.
    builder.thread(Thread::default());
    let start = selection.since.unwrap_or(0);
    let end = recording.duration().min(selection.until.unwrap_or(u64::MAX));
    write_with_range(&builder.profile, start..end.max(start.saturating_add(period)), out)?;
    Ok(summary)
}

/// Unless a profile states its range of time, the profiler hides the markers before its first sample
/// and after its last. The library has no way to state it, so the keys are put in here.
fn write_with_range(profile: &Profile, range: Range<u64>, mut out: impl Write) -> io::Result<()> {
    let [start, end] = [range.start, range.end].map(|nanoseconds| nanoseconds as f64 / 1e6);
    write!(out, r#"{OPENING}"profilingStartTime":{start},"profilingEndTime":{end},"#)?;
    Ok(serde_json::to_writer(WithoutPrefix { prefix: OPENING.as_bytes(), out }, profile)?)
}

/// Passes on all that is written to it, apart from a prefix that it has to start with.
struct WithoutPrefix<W> {
    /// The part of the prefix that has not come yet.
    prefix: &'static [u8],
    out: W,
}

impl<W: Write> Write for WithoutPrefix<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if !self.prefix.is_empty() {
            let expected;
            (expected, self.prefix) = self.prefix.split_at(self.prefix.len().min(bytes.len()));
            bytes = bytes.strip_prefix(expected).expect("the library writes `meta` first");
        }
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Builder<'_> {
    /// Gives a thread's handle, and adds the thread if it is new. What belongs to no thread is
    /// shown on the first.
    fn thread(&mut self, thread: Thread) -> (Thread, ThreadHandle) {
        let first = *self.first_thread.get_or_insert(thread);
        let thread = if thread == Thread::default() { first } else { thread };
        let (handle, _) = *self.threads.entry(thread).or_insert_with(|| {
            let process = *self.processes.entry(thread.pid).or_insert_with(|| {
                let task = self.table.process(thread.pid);
                self.profile.add_process(Task::name_of(task), thread.pid, at(0))
            });
            let task = self.table.thread(thread);
            let handle = self.profile.add_thread(
                process,
                thread.tid,
                at(task.map_or(0, |task| task.start)),
                thread.is_main(),
            );
            self.profile.set_thread_name(handle, Task::name_of(task));
            if let Some(end) = task.and_then(|task| task.end) {
                self.profile.set_thread_end_time(handle, at(end));
            }
            (handle, 0)
        });
        (thread, handle)
    }

    fn stack(
        &mut self,
        (thread, handle): (Thread, ThreadHandle),
        stack: StackId,
    ) -> Option<StackHandle> {
        let Self { recording, profile, categories, stacks, .. } = self;
        *stacks.entry((thread, stack)).or_insert_with(|| {
            let missing = recording.definitions.stacks.end(stack).placeholder_name();
            let named = recording.locations(stack).map(|(frame, at)| {
                let module =
                    recording.definitions.module(recording.definitions.frame(frame).module);
                let is_kernel = module.kind == ModuleKind::Kernel;
                let category = if is_kernel { Category::Kernel } else { Category::User };
                (recording.names.function_name(at.function), category)
            });
            let frames = named.chain(missing.as_deref().map(|name| (name, Category::Health)));
            let frames: Vec<_> = frames
                .map(|(name, category)| FrameInfo {
                    frame: Frame::Label(profile.intern_string(name)),
                    category_pair: categories[category as usize].into(),
                    flags: FrameFlags::empty(),
                })
                .collect();
            profile.intern_stack_frames(handle, frames.into_iter().rev())
        })
    }

    /// Adds a marker, unless there are too many. `text` holds its name and its details.
    fn add_marker(
        &mut self,
        thread: Thread,
        timing: MarkerTiming,
        category: Category,
        text: [&str; 2],
        stack: Option<StackId>,
    ) {
        if !matches!(category, Category::Health) {
            self.markers += 1;
            if self.markers > MAX_MARKERS {
                return;
            }
        }
        let thread @ (_, handle) = self.thread(thread);
        let [name, details] = text.map(|text| self.profile.intern_string(text));
        let marker = Marker { name, category: self.categories[category as usize], details };
        let marker = self.profile.add_marker(handle, timing, marker);
        if let Some(stack) = stack.and_then(|stack| self.stack(thread, stack)) {
            self.profile.set_marker_stack(handle, marker, Some(stack));
        }
    }

    fn add_levels(&mut self, pid: u32, levels: &[Level]) {
        self.thread(Thread::main_of(pid));
        for (name, value) in MEMORY_TRACKS {
            let counter = self.profile.add_counter(self.processes[&pid], name, "Memory", name);
            let mut before = 0.0;
            for level in levels {
                let now = value(level) as f64;
                self.profile.add_counter_sample(counter, at(level.time), now - before, 0);
                before = now;
            }
        }
    }

    /// Adds an allocation, or with no stack a free. The profiler keeps them all on the main thread.
    fn add_block(&mut self, pid: u32, time: u64, block: Block, stack: Option<StackId>) {
        self.markers += 1;
        if self.markers > MAX_MARKERS {
            return;
        }
        let thread @ (_, handle) = self.thread(Thread::main_of(pid));
        let bytes = self.recording.info.bytes_of(block).min(1 << 60) as i64;
        let change = if stack.is_some() { bytes } else { -bytes };
        let stack = stack.and_then(|stack| self.stack(thread, stack));
        self.profile.add_allocation_sample(handle, at(time), stack, block.address, change);
    }

    /// The profiler takes each sample for a whole number of periods, so the rest is carried on.
    fn sample(&mut self, thread: Thread, time: u64, stack: StackId, weight: u64) {
        let thread = self.thread(thread);
        let stack = self.stack(thread, stack);
        let period = self.period as i64;
        let (handle, remainder) = self.threads.get_mut(&thread.0).expect("it was just added");
        *remainder += weight.min(1 << 60) as i64;
        let periods = (*remainder + period / 2) / period;
        *remainder -= periods * period;
        let periods = periods.try_into().unwrap_or(i32::MAX);
        self.profile.add_sample(*handle, at(time), stack, CpuDelta::from_nanos(weight), periods);
    }
}

impl<'a> Exporter<'a> for Builder<'a> {
    fn record(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        let Record { time, thread, .. } = *seen.record;
        let recording = self.recording;
        let lasting =
            |duration| MarkerTiming::Interval(at(time.saturating_sub(duration)), at(time));
        let instant = MarkerTiming::Instant(at(time));
        match seen.record.body {
            Body::Sample { stack, weight: 0, counted: Some(counted) } => {
                let details = format!("weight={}", counted.count);
                let text = [recording.info.counter_name(counted.counter), &details];
                self.add_marker(thread, instant, Category::Event, text, Some(stack));
            }
            Body::Sample { stack, weight, .. } => self.sample(thread, time, stack, weight),
            Body::Event { event_type, values, stack } => {
                let event = recording.definitions.event_type(event_type);
                let text = [&*event.name, &details(&fields::of(event, values))];
                self.add_marker(thread, instant, Category::Event, text, stack);
            }
            Body::StateInterval {
                state: state @ (State::Sleeping | State::Preempted),
                duration,
                stack,
                ..
            } => {
                self.add_marker(
                    thread,
                    lasting(duration),
                    Category::OffCpu,
                    [state.name(), ""],
                    Some(stack),
                );
            }
            Body::Wait(wait) => {
                let kind = seen.kind_of_wait(recording, &wait);
                let holder =
                    wait.blame().next().map(|(holder, _)| format!(", held by {}", holder.who()));
                let lock = recording.lock_name(wait.lock);
                let details = format!("{} {lock}{}", kind.name(), holder.unwrap_or_default());
                let name = if kind.is_contention() { "contention" } else { "wait" };
                self.add_marker(
                    thread,
                    lasting(wait.duration),
                    Category::Lock,
                    [name, &details],
                    Some(wait.stack),
                );
            }
            Body::Allocation(Allocation { block, stack, .. }) if block.pool == Pool::Heap => {
                self.add_block(thread.pid, time, block, Some(stack));
            }
            Body::Free(block) if block.pool == Pool::Heap => {
                self.add_block(thread.pid, time, block, None)
            }
            Body::Lost { count, source, .. } => {
                let text = ["lost", &format!("{count} {}", source.name())];
                self.add_marker(thread, instant, Category::Health, text, None);
            }
            _ => {}
        }
        Ok(())
    }

    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()> {
        let timing = MarkerTiming::Interval(at(slice.start), at(slice.end_time()));
        let Entry { fields, stack } = slice.entry.unwrap_or_default().with_end(slice.end);
        let text =
            [&*self.recording.definitions.event_type(slice.event_type).name, &details(&fields)];
        self.add_marker(slice.thread, timing, Category::Event, text, stack);
        Ok(())
    }
}
