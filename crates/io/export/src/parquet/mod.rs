//! Parquet tables. Each recording adds one file to each table's folder, so that many form a dataset.

mod schema;
mod table;

use crate::fields::{self, FieldValue, Fields};
use crate::timeline::{self, Entry, Exporter};
use rustc_hash::FxHashMap;
use schema::TableId;
use std::io;
use std::path::Path;
use table::{Cell, Table};
use tracewright_analysis::{Selection, Slice, Summary, TaskTable, VisitedRecord, blame};
use tracewright_privacy::{Draft, Folder};
use tracewright_recording::{
    Block, Body, LockId, LockKind, ModuleId, Record, Recording, StackId, TaskStep, Thread, Wait,
    Waker,
};

struct Dataset<'a> {
    recording: &'a Recording,
    id: String,
    labels: Vec<(&'a str, Option<String>)>,
    tables: Vec<Table>,
    processes: TaskTable,
    /// The build id of each module, in hex.
    build_ids: Vec<Option<String>>,
    /// The first program that ran, which stands for the recording as a whole.
    first_program: Option<ModuleId>,
    lock_names: FxHashMap<LockId, String>,
}

/// Names a recording. The name is the same each time, so that a second export replaces the first.
fn identity(recording: &Recording) -> String {
    let info = &recording.info;
    let facts =
        serde_json::json!([info.host, info.command, info.labels, info.start, recording.duration()]);
    let hash = crc32fast::hash(facts.to_string().as_bytes());
    format!("{}-{hash:08x}", info.unix_start.unwrap_or(info.start))
}

fn text(text: &str) -> Cell<'_> {
    Cell::Text(Some(text))
}

fn integer(number: impl Into<u64>) -> Cell<'static> {
    Cell::Integer(Some(number.into()))
}

fn as_text<'a>(fields: &Fields<'a>) -> Vec<(&'a str, Option<String>)> {
    let text = |value: &FieldValue| (!matches!(value, FieldValue::Null)).then(|| value.to_string());
    let mut pairs = Vec::<(&str, _)>::new();
    // Readers refuse a map with a key twice, which a converted file's event could have.
    for (name, value) in fields {
        if pairs.iter().all(|(earlier, _)| earlier != name) {
            pairs.push((name, text(value)));
        }
    }
    pairs
}

/// Adds the selected records to the tables in `folder`. It also gives the name of the new files,
/// without their extension.
pub fn write(
    recording: &Recording,
    selection: &Selection,
    folder: &Path,
) -> io::Result<(String, Summary)> {
    let id = identity(recording);
    let mut drafts = Vec::new();
    let mut tables = Vec::new();
    for (name, columns) in schema::tables() {
        let (draft, file) =
            Draft::new(&Folder::make(&folder.join(name))?, format!("{id}.parquet"))?;
        drafts.push(draft);
        tables.push(Table::new(&columns, file)?);
    }
    let labels =
        recording.info.labels.iter().map(|(key, value)| (&**key, Some(value.clone()))).collect();
    let build_ids = recording.definitions.modules.iter().map(|it| it.build_id_in_hex()).collect();

    let mut dataset = Dataset {
        recording,
        id,
        labels,
        tables,
        processes: TaskTable::default(),
        build_ids,
        first_program: None,
        lock_names: FxHashMap::default(),
    };
    let summary = timeline::export(recording, selection, &mut dataset)?;
    dataset.describe(&summary)?;
    dataset.tables.into_iter().try_for_each(Table::finish)?;
    // The first table says that the recording is there, so it is published last.
    drafts.into_iter().rev().try_for_each(Draft::publish)?;
    Ok((dataset.id, summary))
}

impl Dataset<'_> {
    /// Adds a row, after the columns that say which recording it is from.
    fn add(
        &mut self,
        table: TableId,
        program: Option<ModuleId>,
        time: u64,
        cells: &[&[Cell]],
    ) -> io::Result<()> {
        let info = &self.recording.info;
        let source = [
            text(&self.id),
            Cell::Text(info.host.as_deref()),
            Cell::Text(program.and_then(|module| self.build_ids[module.0 as usize].as_deref())),
            Cell::Map(&self.labels),
            Cell::Integer(info.unix_start.map(|start| start.saturating_add(time) / 1000)),
        ];
        let cells = cells.iter().flat_map(|cells| cells.iter().copied());
        Ok(self.tables[table as usize].add_row(source.into_iter().chain(cells))?)
    }

    /// Adds a row that also has a time and a thread.
    fn add_record(
        &mut self,
        table: TableId,
        (time, thread): (u64, Thread),
        cells: &[&[Cell]],
    ) -> io::Result<()> {
        let process = self.processes.process(thread.pid);
        let program = process.and_then(|process| process.executable);
        let comm = self.processes.thread(thread).or(process).and_then(|task| task.comm.clone());
        let place =
            [integer(time), integer(thread.pid), integer(thread.tid), Cell::Text(comm.as_deref())];

        self.add(table, program, time, &[&[&place[..]], cells].concat())
    }

    /// Adds a row that also ends with the columns of a stack.
    fn add_with_stack(
        &mut self,
        table: TableId,
        place: (u64, Thread),
        own: &[Cell],
        stack: Option<StackId>,
    ) -> io::Result<()> {
        let recording @ Recording { definitions, names, .. } = self.recording;
        let locations = || stack.into_iter().flat_map(|stack| recording.locations(stack));
        let functions: Vec<_> =
            locations().map(|(_, at)| names.function_name(at.function)).collect();
        let module = locations().next().map(|(frame, _)| definitions.frame(frame).module);
        let name = module.map(|module| definitions.module(module).name());
        let build_id = module.and_then(|module| self.build_ids[module.0 as usize].clone());
        let cells = [
            Cell::Text(functions.first().copied()),
            Cell::Text(name.as_deref()),
            Cell::Text(build_id.as_deref()),
            Cell::List(stack.map(|_| &functions[..])),
            Cell::Text(stack.map(|stack| definitions.stacks.end(stack).reason())),
        ];
        self.add_record(table, place, &[own, &cells])
    }

    fn add_block(
        &mut self,
        place: (u64, Thread),
        kind: &str,
        block: Block,
        stack: Option<StackId>,
    ) -> io::Result<()> {
        let weight = self.recording.info.bytes_of(block);
        let own = [text(kind), integer(block.address), integer(block.size), integer(weight)];
        self.add_with_stack(TableId::Blocks, place, &own, stack)
    }

    fn lock_name(&mut self, lock: LockId) -> String {
        self.lock_names.entry(lock).or_insert_with(|| self.recording.lock_name(lock)).clone()
    }

    fn add_wait(
        &mut self,
        (end, thread): (u64, Thread),
        wait: Wait,
        kind: LockKind,
    ) -> io::Result<()> {
        let name = self.lock_name(wait.lock);
        let place = (end.saturating_sub(wait.duration), thread);
        let lock = [text(&name), text(kind.name())];
        let is_contended = Cell::Integer(kind.is_idle().map(|is_idle| (!is_idle).into()));
        let own = [is_contended, integer(wait.duration), text(wait.end.name())];
        self.add_with_stack(TableId::Waits, place, &[&lock[..], &own].concat(), Some(wait.stack))?;
        blame(&wait).filter(|_| kind.is_contention()).try_for_each(|share| {
            let own = [Cell::Integer(share.tid.map(Into::into)), integer(share.time)];
            self.add_with_stack(TableId::Holders, place, &[lock, own].concat(), Some(share.stack))
        })
    }

    /// Adds the one row of the `recordings` table.
    fn describe(&mut self, summary: &Summary) -> io::Result<()> {
        let info = &self.recording.info;
        let command: Vec<_> = info.command.iter().map(String::as_str).collect();
        let warnings: Vec<_> = summary.warnings.iter().map(|it| it.message.as_str()).collect();
        let cells = [
            text(&info.machine),
            Cell::Text(info.kernel.as_deref()),
            Cell::List(Some(&command)),
            integer(self.recording.duration()),
            integer(summary.health.samples.all),
            integer(summary.health.samples.complete),
            integer(summary.events.records()),
            integer(summary.health.lost),
            integer(summary.health.ended_cleanly),
            Cell::List(Some(&warnings)),
        ];
        self.add(TableId::Recordings, self.first_program, 0, &[&cells])
    }
}

impl<'a> Exporter<'a> for Dataset<'a> {
    fn observe(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        self.processes.add(seen);
        if let Body::Exec(program) | Body::Attach { program, .. } = seen.record.body {
            self.first_program = self.first_program.or(program.executable);
        }
        Ok(())
    }

    fn record(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        let Record { time, thread, .. } = *seen.record;
        let place = (time, thread);
        let recording = self.recording;
        match seen.record.body {
            Body::Sample { stack, weight, counted } => {
                let event = counted.map(|it| recording.info.counter_name(it.counter));
                let count = Cell::Integer(counted.map(|it| it.count));
                let own = [integer(weight), Cell::Text(event), count];
                self.add_with_stack(TableId::Samples, place, &own, Some(stack))
            }
            Body::Event { event_type, values, stack } => {
                let event = recording.definitions.event_type(event_type);
                let fields = as_text(&fields::of(event, values));
                let own = [text(&event.name), text(event.kind.category()), Cell::Map(&fields)];
                self.add_with_stack(TableId::Events, place, &own, stack)
            }
            Body::Calls { pair, count } => {
                let pair = &recording.definitions.pairs[pair.0 as usize];
                let called = recording.definitions.event_type(pair.function);
                let module = called.module.as_deref();
                let caller = recording.caller_name(pair);
                let own =
                    [text(&called.name), Cell::Text(module), Cell::Text(caller), integer(count)];
                self.add_record(TableId::Counts, place, &[&own])
            }
            Body::StateInterval { state, duration, stack, waker } => {
                let place = (time.saturating_sub(duration), thread);
                let waker_tid = waker.and_then(Waker::thread).map(|(thread, _)| thread.tid.into());
                let own = [
                    text(state.name()),
                    integer(duration),
                    Cell::Text(waker.map(Waker::name)),
                    Cell::Integer(waker_tid),
                ];
                self.add_with_stack(TableId::Sleeps, place, &own, Some(stack))
            }
            Body::Task(TaskStep::PollEnd) if let Some(poll) = seen.poll => {
                let own = [
                    integer(poll.task.number),
                    Cell::Text(recording.future_name(poll.future.name)),
                    text(poll.future.kind.name()),
                    integer(time.saturating_sub(poll.start)),
                ];
                self.add_record(TableId::Polls, (poll.start, thread), &[&own])
            }
            Body::Allocation(it) => self.add_block(place, it.name(), it.block, Some(it.stack)),
            Body::Free(block) => self.add_block(place, block.name_of_end(), block, None),
            Body::Wait(wait) => self.add_wait(place, wait, seen.kind_of_wait(recording, &wait)),
            Body::Acquired { lock, count } => {
                let name = self.lock_name(lock);
                let kind = recording.definitions.lock(lock).kind;
                self.add_record(
                    TableId::Acquisitions,
                    place,
                    &[&[text(&name), text(kind.name()), integer(count)]],
                )
            }
            _ => Ok(()),
        }
    }

    fn slice(&mut self, slice: Slice<Entry<'a>>) -> io::Result<()> {
        let event = self.recording.definitions.event_type(slice.event_type);
        let entry = slice.entry.unwrap_or_default();
        let fields = as_text(&entry.fields);
        let own = [
            text(&event.name),
            text(event.kind.category()),
            Cell::Map(&fields),
            integer(slice.duration),
            text(slice.end.name()),
        ];
        self.add_with_stack(TableId::Calls, (slice.start, slice.thread), &own, entry.stack)
    }
}
