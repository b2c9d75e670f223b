//! Messages in which the agent announces processes, threads, modules and installed hooks.

use super::MessageDecoder;
use crate::agent::body::words_of;
use crate::agent::writers::WriterState;
use crate::item::Item;
use crate::sink::Sink;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_channel::body::{Exec, Fork, Hooked, Load, Thunk, Unload};
use tracewright_channel::message::kind;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Backing, Identity, InputRecord, Kind, Mapping};
use tracewright_recording::{Body, Record, Thread, Writer};

impl MessageDecoder {
    /// Names a thread that the kernel will not.
    pub(super) fn name_thread(
        &mut self,
        from: &WriterState,
        time: u64,
        is_fork: bool,
        writer: &mut Writer,
    ) {
        self.has_foreign_ids |= from.is_foreign;
        if let Some(process_tracker) = self
            .process_tracker
            .as_mut()
            .filter(|_| !from.is_foreign && !is_fork && !from.thread.is_main())
        {
            process_tracker.add(from.thread);
        }
        if (self.process_tracker.is_some() || from.is_foreign) && !from.comm.is_empty() {
            writer.record(&Record {
                time,
                thread: from.thread,
                body: Body::Rename { comm: &from.comm },
            });
        }
    }

    /// Reads a message about a process, a module or its hooks. Any other kind is an error.
    pub(super) fn read_announcement(
        &mut self,
        kind: u8,
        mut body: Fields,
        time: u64,
        from: &WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let thread = from.thread;
        let pid = from.thread.pid;
        let mut push =
            |thread, kind| sink.order.push(Item::Record(InputRecord { time, thread, kind }));
        match (kind, &mut self.process_tracker) {
            (kind::EXEC, process_tracker) => {
                let Exec { parent_pid: parent, sees_dlopen, arguments_length } =
                    Exec::decode(&mut words_of(&mut body)).ok_or(Short)?;
                if let Some(coverage) = &mut self.coverage {
                    coverage.note_agent_start((!from.is_foreign).then_some(pid), time);
                    if !sees_dlopen {
                        coverage.cannot_see_plugins(from.comm.clone());
                    }
                }
                if let Some(process_tracker) = process_tracker {
                    if (from.is_foreign || process_tracker.add(Thread::main_of(pid)))
                        && parent != std::process::id()
                    {
                        push(thread, Kind::Fork { parent: Thread::main_of(parent) });
                    }
                    push(thread, Kind::Exec { comm: from.comm.clone() });
                }
                // Unlike a read of /proc, this cannot come too late. Very long ones are not sent.
                if arguments_length > 0 && (process_tracker.is_some() || !from.is_foreign) {
                    let bytes = body.take(arguments_length)?.into();
                    push(thread, Kind::Arguments { bytes, read_by: time });
                }
            }
            (kind::FORK, Some(process_tracker)) => {
                if !from.is_foreign {
                    process_tracker.add(Thread::main_of(pid));
                    process_tracker.add(thread);
                }
                let parent = Fork::decode(&mut words_of(&mut body)).ok_or(Short)?.parent_pid;
                let parent =
                    self.ids.process(parent).filter(|_| from.uses_inner_ids).unwrap_or(parent);
                push(Thread::main_of(pid), Kind::Fork { parent: Thread::main_of(parent) });
            }
            (kind::FORK, None) => {}
            (kind::LOAD, Some(process_tracker)) => {
                let mut mapping = mapping(body)?;
                process_tracker.files.resolve(thread.tid, &mut mapping);
                push(Thread::main_of(pid), Kind::Map(Box::new(mapping)));
            }
            (kind::UNLOAD, _) => {
                let unload = Unload::decode(&mut words_of(&mut body)).ok_or(Short)?;
                push(thread, Kind::Unmap(RuntimeAddress(unload.address)));
            }
            (kind::THUNK, _) => {
                let thunk = Thunk::decode(&mut words_of(&mut body)).ok_or(Short)?;
                let address = RuntimeAddress(thunk.address);
                let return_address = RuntimeAddress(thunk.return_address);
                push(thread, Kind::Thunk { address, return_address });
            }
            (kind::HOOKED, _) => {
                let report = Hooked::decode(&mut words_of(&mut body)).ok_or(Short)?;
                let planted =
                    self.hooks.as_ref().ok_or(Short)?.planner.planted(report, sink.writer)?;
                self.planted.iter_mut().for_each(|all| all.extend(planted.clone()));
                planted.into_iter().for_each(|planted| push(thread, Kind::Planted(planted)));
            }
            _ => return Err(Short),
        }
        Ok(())
    }
}

fn mapping(mut body: Fields) -> Result<Mapping, Short> {
    let Load { start, length, file_offset, build_id_length } =
        Load::decode(&mut words_of(&mut body)).ok_or(Short)?;
    let identity = match body.take(build_id_length)? {
        [] => Identity::Unknown,
        id => Identity::BuildId(id.into()),
    };
    start.checked_add(length).filter(|_| length > 0).ok_or(Short)?;
    Ok(Mapping {
        start: RuntimeAddress(start),
        length,
        offset: FileOffset(file_offset),
        path: OsStr::from_bytes(body.string()).into(),
        identity,
        backing: Backing::Anonymous,
    })
}
