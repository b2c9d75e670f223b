//! A record, as a script's handler sees it.

use super::points::Moment;
use super::values::chain_of;
use crate::printing;
use std::path::Path;
use tracewright_recording::{Recording, StackEnd, StackId, Thread, ThreadNames};
use tracewright_schema::{EventType, Field, FieldKind, Scalar, Values};
use tracewright_script::{Hit, Probe, Root, Value};

/// Where one of a handler's values comes from.
enum Origin {
    /// A field's place, and that of its address if it is a string.
    Field {
        place: usize,
        address: Option<usize>,
        /// The place of the word that says whether its memory could be read.
        fault: Option<usize>,
        is_pretty: bool,
    },
    Result {
        is_pretty: bool,
    },
    AllFields {
        is_pretty: bool,
    },
    ResultText,
    Name,
    Missing(String),
}

/// A probe, fitted to one event type.
pub struct Bound {
    pub probe: usize,
    pub looks_at_entry: bool,
    point: String,
    origins: Vec<Origin>,
}

fn place_of(event: &EventType, name: &str) -> Option<usize> {
    event
        .fields
        .iter()
        .rposition(|field| field.name == name)
        .filter(|&place| place > 0 || !event.is_call())
}

fn address_of(event: &EventType, field: &Field) -> Option<usize> {
    place_of(event, &format!("&{}", field.name))
}

impl Bound {
    pub fn without_values(probe: usize, point: String) -> Self {
        Self { probe, looks_at_entry: false, point, origins: Vec::new() }
    }

    pub fn new(
        index: usize,
        probe: &Probe,
        moment: &Moment,
        event: &EventType,
        module: &Path,
    ) -> Self {
        let is_return = matches!(moment, Moment::Return(_));
        let origins = probe.needs.iter().map(|need| {
            let is_pretty = need.pretty > 0;
            match &need.root {
                Root::Variable(name) => {
                    let chain =
                        chain_of(need).filter(|it| !it.steps.is_empty()).map(|it| it.to_string());
                    match place_of(event, chain.as_ref().unwrap_or(name)) {
                        Some(place) => {
                            let fault =
                                chain.and_then(|chain| place_of(event, &format!("!{chain}")));
                            Origin::Field {
                                place,
                                address: address_of(event, &event.fields[place]),
                                fault,
                                is_pretty,
                            }
                        }
                        None => Origin::Missing(format!(
                            "`{}` has no `{}` that was recorded",
                            event.name,
                            chain.unwrap_or(format!("${name}"))
                        )),
                    }
                }
                Root::Return if is_return && event.result.is_some() => Origin::Result { is_pretty },
                Root::ReturnText if is_return => Origin::ResultText,
                Root::Parameters | Root::Variables => Origin::AllFields { is_pretty },
                Root::Name => Origin::Name,
                _ => {
                    Origin::Missing(format!("`{}` has no such value that was recorded", event.name))
                }
            }
        });
        let origins: Vec<_> = origins.collect();
        let is_from_entry =
            |origin: &Origin| matches!(origin, Origin::Field { .. } | Origin::AllFields { .. });
        let needs_entry = probe
            .needs
            .iter()
            .zip(&origins)
            .any(|(need, origin)| !need.at_entry && is_from_entry(origin));
        let (kind, suffix) = (
            if event.is_call() { "function" } else { "tracepoint" },
            if is_return { ".return" } else { "" },
        );
        Self {
            probe: index,
            looks_at_entry: needs_entry || probe.uses.memory || probe.uses.stack,
            point: format!("process(\"{}\").{kind}(\"{}\"){suffix}", module.display(), event.name),
            origins,
        }
    }
}

pub struct RecordHit<'a> {
    pub recording: &'a Recording,
    pub time: u64,
    pub thread: Thread,
    pub names: &'a ThreadNames,
    pub bound: &'a Bound,
    pub event: Option<&'a EventType>,
    /// At a return, these are still the entry's.
    pub values: Values<'a>,
    pub result: Option<Values<'a>>,
    pub stack: Option<StackId>,
}

/// A tracepoint's string has no address, so it is given one that `user_string` knows.
const MADE_UP_ADDRESS: u64 = 0xffff_5457_0000_0000;

impl RecordHit<'_> {
    fn fields(&self) -> &[Field] {
        self.event.map_or(&[], |event| &event.fields)
    }

    fn integer(&self, place: usize, address: Option<usize>) -> Result<u64, String> {
        let field = &self.fields()[place];
        match (field.kind, address) {
            (_, Some(address)) => Ok(self.values.words[address]),
            (FieldKind::Text, None) if self.values.bytes(self.values.words[place]).is_none() => {
                Ok(0)
            }
            (FieldKind::Text, None) => Ok(MADE_UP_ADDRESS + place as u64),
            _ => plain(field, self.values.words[place]),
        }
    }

    fn named_integer(&self, name: &str) -> Option<i64> {
        let place = place_of(self.event?, name).filter(|_| self.result.is_none())?;
        Some(self.values.words[place].cast_signed())
    }

    fn returned(&self) -> Option<(&Field, Values<'_>, u64)> {
        let result = self.result?;
        Some((self.event?.result.as_ref()?, result, *result.words.first()?))
    }
}

fn plain(field: &Field, word: u64) -> Result<u64, String> {
    match field.kind {
        FieldKind::Scalar(Scalar::Float(32)) => {
            Ok(f64::from(f32::from_bits(word as u32)).to_bits())
        }
        FieldKind::Scalar(_) => Ok(word),
        _ => Err(format!("`${}` is no number; `${0}$` shows what is known of it", field.name)),
    }
}

fn pretty(field: &Field, values: Values, word: u64) -> String {
    let mut text = Vec::new();
    printing::put_value(&mut text, field, values, word);
    String::from_utf8_lossy(&text).into_owned()
}

impl Hit for RecordHit<'_> {
    fn time(&self) -> u64 {
        self.time
    }

    fn pid(&self) -> u32 {
        self.thread.pid
    }

    fn tid(&self) -> u32 {
        self.thread.tid
    }

    fn execname(&self) -> &str {
        self.names.of(self.thread).map_or("", |name| name)
    }

    fn function(&self) -> &str {
        self.event.filter(|event| event.is_call()).map_or("", |event| &event.name)
    }

    fn point(&self) -> &str {
        &self.bound.point
    }

    fn is_defined(&self, need: usize) -> bool {
        self.bound.origins.get(need).is_some_and(|origin| !matches!(origin, Origin::Missing(_)))
    }

    #[inline]
    fn value(&self, need: usize, _: &[i64]) -> Result<Value, String> {
        let (Some(origin), Some(event)) = (self.bound.origins.get(need), self.event) else {
            return Err("this point has no values".into());
        };
        let hex = |value: Result<u64, _>| value.map_or("?".into(), |value| format!("{value:#x}"));
        let shown =
            |place: usize| pretty(&event.fields[place], self.values, self.values.words[place]);
        Ok(match *origin {
            Origin::Field { fault: Some(fault), .. } if self.values.words[fault] != 0 => {
                return Err(format!(
                    "the memory at {:#x} cannot be read",
                    self.values.words[fault] - 1
                ));
            }
            Origin::Field { place, is_pretty: true, .. } => Value::Text(shown(place)),
            Origin::Field { place, address, .. } => {
                Value::Integer(self.integer(place, address)?.cast_signed())
            }
            Origin::Result { is_pretty } => {
                match self.returned().ok_or("the result is not known")? {
                    (field, values, word) if is_pretty => Value::Text(pretty(field, values, word)),
                    (field, _, word) => Value::Integer(plain(field, word)?.cast_signed()),
                }
            }
            Origin::AllFields { is_pretty } => {
                let own = event.fields.iter().enumerate().skip(event.is_call().into());
                let each = own
                    .filter(|(_, field)| !field.name.starts_with(['&', '%', '!', '$']))
                    .map(|(place, field)| {
                        let value = if is_pretty {
                            shown(place)
                        } else {
                            hex(self.integer(place, address_of(event, field)))
                        };
                        format!("{}={value}", field.name)
                    });
                Value::Text(each.collect::<Vec<_>>().join(" "))
            }
            Origin::ResultText => {
                Value::Text(self.returned().map_or(String::new(), |(field, _, word)| {
                    format!("return={}", hex(plain(field, word)))
                }))
            }
            Origin::Name => Value::Text(event.name.clone()),
            Origin::Missing(ref cause) => return Err(cause.clone()),
        })
    }

    fn argument(&self, number: u32) -> Result<i64, String> {
        let register =
            tracewright_capture::ARGUMENT_REGISTERS.get((number as usize).wrapping_sub(1));
        self.register(register.ok_or("only the first six arguments can be read by number")?)
    }

    fn register(&self, name: &str) -> Result<i64, String> {
        let result = || {
            self.returned().filter(|(field, ..)| {
                name == "rax" && !matches!(field.kind, FieldKind::Scalar(Scalar::Float(_)))
            })
        };
        let found = self.named_integer(&format!("%{name}")).or_else(|| {
            result().and_then(|(field, _, word)| Some(plain(field, word).ok()?.cast_signed()))
        });
        found.ok_or_else(|| format!("`{name}` was not recorded; a live entry has the six registers of arguments, and a return has `rax`"))
    }

    fn read_text(&self, address: u64, most: usize) -> Result<String, String> {
        let texts = self
            .fields()
            .iter()
            .enumerate()
            .take(self.values.words.len())
            .filter(|(_, it)| it.kind == FieldKind::Text);
        let mut found = texts.filter_map(|(place, field)| {
            let start = self
                .integer(place, address_of(self.event?, field))
                .ok()
                .filter(|&start| start == address)?;
            let (word, bytes) =
                (self.values.words[place], self.values.bytes(self.values.words[place])?);
            Some(
                Some(bytes)
                    .filter(|_| start != 0 && !(bytes.is_empty() && Values::is_cut(field, word))),
            )
        });
        match found.next_back() {
            Some(Some(bytes)) => {
                Ok(String::from_utf8_lossy(&bytes[..bytes.len().min(most)]).into_owned())
            }
            None if address != 0 => Err(format!(
                "the memory at {address:#x} was not recorded; only a `char *` parameter's is"
            )),
            _ => Err(format!("the memory at {address:#x} cannot be read")),
        }
    }

    fn read_integer(&self, address: u64, _: u8) -> Result<u64, String> {
        Err(format!(
            "the memory at {address:#x} was not recorded; only a `char *` parameter's is, as a string"
        ))
    }

    fn stack(&self) -> Result<Vec<String>, String> {
        let (stack, definitions) =
            (self.stack.ok_or("no stack was recorded here")?, &self.recording.definitions);
        let line = |call: printing::Call| {
            format!(
                " {:#x} : {} [{}]",
                call.frame.address,
                call.function,
                definitions.module(call.frame.module).path.display()
            )
        };
        let end = Some(definitions.stacks.end(stack)).filter(|&end| end != StackEnd::Complete);
        Ok(printing::calls(self.recording, stack)
            .map(line)
            .chain(end.map(|end| format!(" [incomplete: {}]", end.reason())))
            .collect())
    }
}
