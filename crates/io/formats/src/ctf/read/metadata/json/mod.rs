//! Parses the metadata of CTF 2: a sequence of JSON objects, each after a record separator.

mod field_classes;

use super::{Clock, EventClass, Metadata, ParseError, StreamClass, Type};
use field_classes::Aliases;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::num::NonZeroU64;
use std::rc::Rc;

const RECORD_SEPARATOR: u8 = 0x1e;
/// LTTng's names for its levels, from the most severe.
const LEVELS: [&str; 15] = [
    "emergency",
    "alert",
    "critical",
    "error",
    "warning",
    "notice",
    "info",
    "debug:system",
    "debug:program",
    "debug:process",
    "debug:module",
    "debug:unit",
    "debug:function",
    "debug:line",
    "debug",
];

/// The keys that are read of every type of fragment. Field classes are converted by [`Aliases`].
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Fragment {
    #[serde(rename = "type")]
    kind: String,
    version: u64,
    extensions: Map<String, Value>,
    attributes: Map<String, Value>,
    environment: Map<String, Value>,
    uuid: Option<Value>,
    uid: Option<String>,
    id: Value,
    name: Option<String>,
    frequency: Option<NonZeroU64>,
    offset_from_origin: ClockOffset,
    default_clock_class_id: Option<String>,
    data_stream_class_id: u64,
    field_class: Value,
    packet_header_field_class: Option<Value>,
    packet_context_field_class: Option<Value>,
    event_record_header_field_class: Option<Value>,
    event_record_common_context_field_class: Option<Value>,
    specific_context_field_class: Option<Value>,
    payload_field_class: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClockOffset {
    seconds: i64,
    cycles: u64,
}

pub fn recognises(text: &[u8]) -> bool {
    text.trim_ascii_start().first() == Some(&RECORD_SEPARATOR)
}

/// Fills in `metadata`. After an error, that holds the whole fragments that came before it.
pub fn parse(text: &[u8], metadata: &mut Metadata) -> Result<(), ParseError> {
    let mut aliases = Aliases::default();
    let mut next_offset = 0;
    for json in text.split(|&byte| byte == RECORD_SEPARATOR) {
        let offset = next_offset;
        next_offset += json.len() + 1;
        if !json.trim_ascii().is_empty() {
            let fragment = serde_json::from_slice::<Fragment>(json);
            let fragment = fragment.map_err(|cause| format!("in this fragment, {cause}"));
            let added = fragment.and_then(|fragment| fragment.add_to(metadata, &mut aliases));
            added.map_err(|message| ParseError { offset, message })?;
        }
    }
    let message = "the text ends where the preamble should be".into();
    metadata.is_big_endian.map(drop).ok_or(ParseError { offset: text.len(), message })
}

impl Fragment {
    fn add_to(self, metadata: &mut Metadata, aliases: &mut Aliases) -> Result<(), String> {
        let scope = |class: &Option<Value>| -> Result<Option<Rc<Type>>, String> {
            class.as_ref().map(|class| aliases.convert(class)).transpose()
        };
        let id = self.id.as_u64().unwrap_or(0);
        match self.kind.as_str() {
            "preamble" if self.version != 2 => return Err("only CTF 1.8 and 2 are read".into()),
            // An extension may change how anything is decoded.
            "preamble" if let Some(name) = self.extensions.keys().next() => {
                return Err(format!("the extensions of `{name}` are not read"));
            }
            "preamble" => {
                // Each number states its own byte order.
                metadata.is_big_endian = Some(false);
                metadata.uuid = self.uuid.map(|uuid| uuid.to_string());
            }
            _ if metadata.is_big_endian.is_none() => return Err("expected the preamble".into()),
            "field-class-alias" => {
                aliases.define(self.name.unwrap_or_default(), &self.field_class)?
            }
            "trace-class" => {
                metadata.uuid = metadata.uuid.take().or(self.uid);
                metadata.packet_header = scope(&self.packet_header_field_class)?;
                let as_text = |value: Value| value.as_str().map_or(value.to_string(), String::from);
                let entries = self.environment.into_iter();
                metadata.environment.extend(entries.map(|(key, value)| (key, as_text(value))));
            }
            "clock-class" => {
                let frequency = self.frequency.ok_or("the clock has no `frequency`")?;
                let ClockOffset { seconds, cycles } = self.offset_from_origin;
                let clock = Clock::new(frequency, seconds.into(), cycles.into());
                metadata.clocks.insert(self.id.as_str().unwrap_or_default().into(), clock);
            }
            "data-stream-class" => metadata.streams.push(StreamClass {
                id,
                clock: self.default_clock_class_id.map(Rc::from),
                packet_context: scope(&self.packet_context_field_class)?,
                event_header: scope(&self.event_record_header_field_class)?,
                event_context: scope(&self.event_record_common_context_field_class)?,
            }),
            "event-record-class" => metadata.events.push(EventClass {
                level: self.level(),
                context: scope(&self.specific_context_field_class)?,
                payload: scope(&self.payload_field_class)?,
                name: self.name.unwrap_or_else(|| format!("event_{id}")),
                id,
                stream: self.data_stream_class_id,
            }),
            other => return Err(format!("`{other}` is no type of fragment")),
        }
        Ok(())
    }

    /// Each tracer has its attributes under a namespace of its own.
    fn level(&self) -> Option<u64> {
        let name = self.attributes.values().find_map(|own| own.get("log-level")?.as_str())?;
        LEVELS.iter().position(|level| *level == name).map(|level| level as u64)
    }
}
