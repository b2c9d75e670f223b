//! An export replaces an earlier one, and nothing else.

use crate::export::{Export, at};
use std::fs;
use std::io::ErrorKind;
use tracewright_recording::Body;

#[test]
fn an_earlier_export_is_replaced() {
    let export = Export::of(|writer| writer.record(&at(1, Body::ThreadExit)));
    export.0.write("trace/stream_0", [0xff; 4096]);
    export.write_to(&export.0.path("trace")).unwrap();
    assert_eq!(export.events(), ["tracewright:thread_exit: { }"]);
}

#[test]
fn other_files_are_left_alone() {
    let export = Export::of(|_| {});
    let cases = [
        ("trace", "trace/notes.txt", ErrorKind::DirectoryNotEmpty),
        ("lttng", "lttng/metadata", ErrorKind::DirectoryNotEmpty),
        ("lone", "lone/stream_0", ErrorKind::DirectoryNotEmpty),
        ("file", "file", ErrorKind::NotADirectory),
    ];
    for (target, file, kind) in cases {
        let contents = "/* CTF 1.8 */\n/* Written by another tracer altogether. */\n";
        let file = export.0.write(file, contents);
        assert_eq!(export.write_to(&export.0.path(target)).unwrap_err().kind(), kind, "{target}");
        assert_eq!(fs::read_to_string(file).unwrap(), contents);
    }
    assert!(export.0.path("trace/metadata").exists());
}
