//! The tables and their columns. Users' queries depend on them, and the manual describes them.

use super::table::Column;
use super::table::Kind::{Boolean, Integer, Text, TextList, TextMap, Timestamp};

/// An index into [`tables`].
#[derive(Clone, Copy)]
pub enum TableId {
    Recordings,
    Samples,
    Events,
    Calls,
    Counts,
    Sleeps,
    Waits,
    Holders,
    Acquisitions,
    Blocks,
    Polls,
}

const SOURCE: &[Column] = &[
    ("recording", Text),
    ("host", Text),
    ("build_id", Text),
    ("labels", TextMap),
    ("timestamp", Timestamp),
];
const PLACE: &[Column] =
    &[("time_ns", Integer), ("pid", Integer), ("tid", Integer), ("comm", Text)];
const STACK: &[Column] = &[
    ("function", Text),
    ("module", Text),
    ("module_build_id", Text),
    ("stack", TextList),
    ("stack_end", Text),
];
const LOCK: &[Column] = &[("lock", Text), ("lock_kind", Text)];
const RECORDING: &[Column] = &[
    ("machine", Text),
    ("kernel", Text),
    ("command", TextList),
    ("duration_ns", Integer),
    ("samples", Integer),
    ("complete_stacks", Integer),
    ("events", Integer),
    ("lost", Integer),
    ("ended_cleanly", Boolean),
    ("warnings", TextList),
];

/// The name and the columns of each table, in the order of [`TableId`].
pub fn tables() -> [(&'static str, Vec<Column>); 11] {
    let of_records = |own: &[&[Column]]| [&[SOURCE, PLACE], own].concat().concat();
    let name = ("name", Text);
    let fields = ("fields", TextMap);
    let duration = ("duration_ns", Integer);
    let count = ("count", Integer);
    [
        ("recordings", [SOURCE, RECORDING].concat()),
        (
            "samples",
            of_records(&[&[("weight_ns", Integer), ("event", Text), ("weight", Integer)], STACK]),
        ),
        ("events", of_records(&[&[name, ("kind", Text), fields], STACK])),
        (
            "calls",
            of_records(&[&[name, ("kind", Text), fields, duration, ("outcome", Text)], STACK]),
        ),
        ("counts", of_records(&[&[name, ("module", Text), ("caller", Text), count]])),
        (
            "sleeps",
            of_records(&[
                &[("state", Text), duration, ("woken_by", Text), ("waker_tid", Integer)],
                STACK,
            ]),
        ),
        (
            "waits",
            of_records(&[LOCK, &[("contended", Boolean), duration, ("outcome", Text)], STACK]),
        ),
        ("holders", of_records(&[LOCK, &[("holder_tid", Integer), ("wait_ns", Integer)], STACK])),
        ("acquisitions", of_records(&[LOCK, &[count]])),
        (
            "blocks",
            of_records(&[
                &[("kind", Text), ("address", Integer), ("size", Integer), ("weight", Integer)],
                STACK,
            ]),
        ),
        ("polls", of_records(&[&[("task", Integer), name, ("kind", Text), duration]])),
    ]
}
