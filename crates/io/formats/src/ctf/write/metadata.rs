//! The text that tells a reader how the stream is laid out.

use super::builtin::Builtin;
use super::clock::Clock;
use super::text::quoted;
use super::{entry_id, exit_id, fields, stream};
use tracewright_recording::{EventTypeId, Info, Recording};
use tracewright_schema::{EventKind, Level};

/// The start of the file, by which an earlier export is recognised.
pub const PREAMBLE: &str = "/* CTF 1.8 */\n/* Exported by Tracewright. */\n";

/// These types are named with keywords, so that no field's name can be mistaken for one.
const TYPES: &str = "\
typealias integer { size = 8; align = 8; signed = false; } := unsigned char;
typealias integer { size = 32; align = 8; signed = true; } := int;
typealias integer { size = 32; align = 8; signed = false; } := unsigned int;
typealias integer { size = 64; align = 8; signed = false; } := unsigned long;
";

const INFO: Level = Level(6);

pub fn describe(recording: &Recording, clock: Clock) -> String {
    let mut blocks = vec![PREAMBLE.into(), TYPES.into(), environment(&recording.info)];
    blocks.extend([monotonic(clock), stream::LAYOUT.into()]);
    for builtin in Builtin::ALL {
        let (name, members) = builtin.declaration();
        blocks.push(event(builtin as u32, &format!("tracewright:{name}"), INFO, &members));
    }
    for (id, event_type) in (0..).map(EventTypeId).zip(&recording.definitions.event_types) {
        let name = &event_type.name;
        let level = event_type.level;
        let members = fields::declare(event_type.own_fields());
        let (entry, exit) = match event_type.kind {
            // These are all the event `tracewright:syscall`.
            EventKind::Syscall => continue,
            EventKind::Event => (name.clone(), None),
            EventKind::Entry => (format!("{name}_entry"), None),
            EventKind::Span | EventKind::Call => {
                (format!("{name}_entry"), Some(format!("{name}_exit")))
            }
        };
        blocks.push(event(entry_id(id), &entry, level, &members));
        let members = ["unsigned long _duration;", "unsigned char _unwound;"].map(String::from);
        let members = [&members[..], &fields::declare(event_type.result.as_slice())].concat();
        blocks.extend(exit.map(|exit| event(exit_id(id), &exit, level, &members)));
    }
    blocks.join("\n")
}

fn environment(info: &Info) -> String {
    let entries = [
        ("domain", Some("ust")),
        ("tracer_name", Some("tracewright")),
        ("hostname", info.host.as_deref()),
        ("kernel_release", info.kernel.as_deref()),
        ("machine", Some(&info.machine)),
    ];
    let line = |(key, value): (_, Option<_>)| Some(format!("\t{key} = {};\n", quoted(value?)));
    format!("env {{\n{}}};\n", entries.into_iter().filter_map(line).collect::<String>())
}

fn monotonic(Clock { offset, .. }: Clock) -> String {
    format!(
        "clock {{
	name = \"monotonic\";
	freq = 1000000000;
	offset = {offset};
	absolute = true;
}};
"
    )
}

fn event(id: u32, name: &str, level: Level, members: &[String]) -> String {
    let name = quoted(name);
    let level = level.0;
    let members: String = members.iter().map(|member| format!("\t\t{member}\n")).collect();
    format!(
        "event {{
	name = {name};
	id = {id};
	stream_id = 0;
	loglevel = {level};
	fields := struct {{
{members}	}};
}};
"
    )
}
