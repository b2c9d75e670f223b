//! Parquet tables. Each recording adds one file to each table's folder, so that many form a dataset.

mod schema;
mod table;

use crate::fields::{self, Fields, Plain};
use crate::timeline::{self, Entry, Exporter, category};
use rustc_hash::FxHashMap;
use schema::Name;
use std::io;
use std::path::Path;
use table::{Cell, Table};
use tracewright_analysis::{Health, Seen, Selection, Slice, blame};
use tracewright_privacy::{Draft, Folder};
use tracewright_recording::{Body, LockId, Program, Recording, StackId, Thread, ThreadNames, Wait};

struct Dataset<'a> {
    recording: &'a Recording,
    id: String,
    labels: Vec<(&'a str, Option<String>)>,
    tables: Vec<Table>,
    comms: ThreadNames,
    /// Of each module.
    build_ids: Vec<Option<String>>,
    /// For each process, its executable's module.
    programs: FxHashMap<u32, Option<usize>>,
    first_program: Option<usize>,
    lock_names: FxHashMap<LockId, String>,
}

/// The same whenever it is exported, so that a second export replaces the first.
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
    let text = |value: &Plain| (!matches!(value, Plain::Null)).then(|| value.to_string());
    let mut pairs = Vec::<(&str, _)>::new();
    // Readers refuse a map with a key twice, which a converted file's event could have.
    for (name, value) in fields {
        if pairs.iter().all(|(earlier, _)| earlier != name) {
            pairs.push((name, text(value)));
        }
    }
    pairs
}

/// Gives the name of the recording's files, without their extension.
pub fn write(
    recording: &Recording,
    selection: &Selection,
    folder: &Path,
) -> io::Result<(String, Health)> {
    let (id, mut drafts, mut tables) = (identity(recording), Vec::new(), Vec::new());
    for (name, columns) in schema::tables() {
        let (draft, file) =
            Draft::new(&Folder::make(&folder.join(name))?, format!("{id}.parquet"))?;
        drafts.push(draft);
        tables.push(Table::new(&columns, file)?);
    }
    let labels =
        recording.info.labels.iter().map(|(key, value)| (&**key, Some(value.clone()))).collect();
    let build_ids = recording.definitions.modules.iter().map(|it| it.build_id_in_hex()).collect();
    let (comms, programs, first_program, lock_names) = <_>::default();
    let mut dataset = Dataset {
        recording,
        id,
        labels,
        tables,
        comms,
        build_ids,
        programs,
        first_program,
        lock_names,
    };
    let health = timeline::export(recording, selection, &mut dataset)?;
    dataset.describe(&health)?;
    dataset.tables.into_iter().try_for_each(Table::finish)?;
    // The first says that the recording is there, so it comes when the others have.
    drafts.into_iter().rev().try_for_each(Draft::publish)?;
    Ok((dataset.id, health))
}

impl Dataset<'_> {
    fn add(
        &mut self,
        table: Name,
        program: Option<usize>,
        time: u64,
        cells: &[&[Cell]],
    ) -> io::Result<()> {
        let info = &self.recording.info;
        let source = [
            text(&self.id),
            Cell::Text(info.host.as_deref()),
            Cell::Text(program.and_then(|module| self.build_ids[module].as_deref())),
            Cell::Map(&self.labels),
            Cell::Integer(info.unix_start.map(|start| start.saturating_add(time) / 1000)),
        ];
        let cells = cells.iter().flat_map(|cells| cells.iter().copied());
        Ok(self.tables[table as usize].add_row(source.into_iter().chain(cells))?)
    }

    fn add_record(
        &mut self,
        table: Name,
        (time, thread): (u64, Thread),
        cells: &[&[Cell]],
    ) -> io::Result<()> {
        let comm = self.comms.of(thread).cloned();
        let place =
            [integer(time), integer(thread.pid), integer(thread.tid), Cell::Text(comm.as_deref())];
        let program = self.programs.get(&thread.pid).copied().flatten();
        self.add(table, program, time, &[&[&place[..]], cells].concat())
    }

    fn add_with_stack(
        &mut self,
        table: Name,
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

    fn lock_name(&mut self, lock: LockId) -> String {
        self.lock_names.entry(lock).or_insert_with(|| self.recording.lock_name(lock)).clone()
    }

    fn add_wait(&mut self, (end, thread): (u64, Thread), wait: Wait) -> io::Result<()> {
        let (name, kind) = (self.lock_name(wait.lock), self.recording.kind_of_wait(&wait));
        let (place, lock) =
            ((end.saturating_sub(wait.duration), thread), [text(&name), text(kind.name())]);
        let is_contended = Cell::Integer(kind.is_idle().map(|is_idle| (!is_idle).into()));
        let own = [is_contended, integer(wait.duration), text(wait.end.name())];
        self.add_with_stack(Name::Waits, place, &[&lock[..], &own].concat(), Some(wait.stack))?;
        blame(&wait).filter(|_| kind.is_contention()).try_for_each(|(tid, stack, time)| {
            let own = [Cell::Integer(tid.map(Into::into)), integer(time)];
            self.add_with_stack(Name::Holders, place, &[lock, own].concat(), Some(stack))
        })
    }

    fn describe(&mut self, health: &Health) -> io::Result<()> {
        let info = &self.recording.info;
        let command: Vec<_> = info.command.iter().map(String::as_str).collect();
        let warnings: Vec<_> = health.warnings.iter().map(|it| it.message.as_str()).collect();
        let cells = [
            text(&info.machine),
            Cell::Text(info.kernel.as_deref()),
            Cell::List(Some(&command)),
            integer(self.recording.duration()),
            integer(health.samples),
            integer(health.complete_stacks),
            integer(health.events.records()),
            integer(health.lost),
            integer(health.ended_cleanly),
            Cell::List(Some(&warnings)),
        ];
        self.add(Name::Recordings, self.first_program, 0, &[&cells])
    }
}

impl<'a> Exporter<'a> for Dataset<'a> {
    fn note(&mut self, seen: &Seen) {
        self.comms.update(seen.record);
        let program = match seen.record.body {
            Body::Exec(Program { executable, .. })
            | Body::Attach { program: Program { executable, .. }, .. } => {
                executable.map(|module| module.0 as usize)
            }
            Body::Fork { parent } => self.programs.get(&parent.pid).copied().flatten(),
            _ => return,
        };
        self.first_program = self.first_program.or(program);
        self.programs.insert(seen.record.thread.pid, program);
    }

    fn record(&mut self, seen: &Seen) -> io::Result<()> {
        let (place @ (time, thread), recording) =
            ((seen.record.time, seen.record.thread), self.recording);
        match seen.record.body {
            Body::Sample { stack, weight } => {
                self.add_with_stack(Name::Samples, place, &[integer(weight)], Some(stack))
            }
            Body::Event { event_type, values, stack } => {
                let event = recording.definitions.event_type(event_type);
                let fields = as_text(&fields::of(event, values));
                let own = [text(&event.name), text(category(event)), Cell::Map(&fields)];
                self.add_with_stack(Name::Events, place, &own, stack)
            }
            Body::Calls { pair, count } => {
                let pair = &recording.definitions.pairs[pair.0 as usize];
                let called = recording.definitions.event_type(pair.function);
                let (module, caller) = (called.module.as_deref(), recording.caller_name(pair));
                let own =
                    [text(&called.name), Cell::Text(module), Cell::Text(caller), integer(count)];
                self.add_record(Name::Counts, place, &[&own])
            }
            Body::Stretch { state, duration, stack } => {
                let place = (time.saturating_sub(duration), thread);
                self.add_with_stack(
                    Name::Sleeps,
                    place,
                    &[text(state.name()), integer(duration)],
                    Some(stack),
                )
            }
            Body::Wait(wait) => self.add_wait(place, wait),
            Body::Acquired { lock, count } => {
                let (name, kind) = (self.lock_name(lock), recording.definitions.lock(lock).kind);
                self.add_record(
                    Name::Acquisitions,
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
            text(category(event)),
            Cell::Map(&fields),
            integer(slice.duration),
            text(slice.end.name()),
        ];
        self.add_with_stack(Name::Calls, (slice.start, slice.thread), &own, entry.stack)
    }
}
