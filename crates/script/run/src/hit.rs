//! A record, as a script's handler sees it.

use crate::binding::{Binding, Origin};
use crate::console::PutValue;
use crate::fields::Fields;
use crate::processes::Processes;
use crate::value_planner::Extraction;
use tracewright_binary::{TermContext, Type, ValuePlan};
use tracewright_fetch::{Fault, OPTIMISED_OUT, Snapshot, pretty};
use tracewright_recording::{Recording, StackEnd, StackId, Thread};
use tracewright_schema::{EventType, Values};
use tracewright_script::{Hit, Value};

pub struct RecordHit<'a> {
    pub recording: &'a Recording,
    pub time: u64,
    pub thread: Thread,
    pub processes: &'a Processes,
    pub binding: &'a Binding,
    pub event: Option<&'a EventType>,
    /// At a return, these are still the entry's.
    pub values: Values<'a>,
    pub result: Option<&'a Values<'a>>,
    pub stack: Option<StackId>,
    pub put_value: PutValue,
}

fn number(bits: u64, kind: &Type) -> u64 {
    if *kind == (Type::Float { size: 4 }) {
        f64::from(f32::from_bits(bits as u32)).to_bits()
    } else {
        bits
    }
}

fn listed(reading: &ValuePlan, is_pretty: bool, snapshot: &Snapshot) -> String {
    let shown = match reading {
        ValuePlan::Number { bits, kind } if !is_pretty => {
            bits.evaluate(snapshot).map(|it| format!("{:#x}", number(it, kind)))
        }
        ValuePlan::OptimisedOut => Ok(OPTIMISED_OUT.into()),
        _ => pretty(reading, snapshot),
    };
    shown.unwrap_or("?".into())
}

impl RecordHit<'_> {
    fn fields(&self) -> Option<Fields<'_>> {
        let event = self.event.filter(|_| self.binding.code.is_none())?;
        Some(Fields {
            event,
            values: self.values,
            result: self.result.copied(),
            put_value: self.put_value,
        })
    }

    /// Reads from the entry's snapshot or the return's. Only the latest's thread can still be waiting.
    #[inline]
    fn with_snapshot<T>(
        &self,
        is_at_exit: bool,
        inputs: &[i64],
        read: impl Fn(&Snapshot) -> Result<T, Fault>,
    ) -> Result<T, String> {
        let values =
            if is_at_exit { self.result.copied().unwrap_or_default() } else { self.values };
        let bytes = values
            .words
            .last()
            .filter(|_| self.binding.code.is_some())
            .and_then(|&word| values.bytes(word));
        let snapshot = Snapshot { inputs, ..Snapshot::of(bytes.unwrap_or_default()) };
        let is_waiting = is_at_exit == self.result.is_some() && snapshot.is_waiting();
        let memory = is_waiting.then(|| self.processes.memory_of(self.thread)).transpose()?;
        read(&Snapshot { memory: memory.as_deref().map(|it| it as _), ..snapshot })
            .map_err(|fault| fault.to_string())
    }

    fn now<T>(&self, read: impl Fn(&Snapshot) -> Result<T, Fault>) -> Result<T, String> {
        self.with_snapshot(self.result.is_some(), &[], read)
    }
}

impl Hit for RecordHit<'_> {
    fn time(&self) -> u64 {
        self.time
    }

    fn pid(&self) -> u32 {
        self.thread.pid
    }

    fn parent_pid(&self) -> u32 {
        self.processes.parent_of(self.thread.pid)
    }

    fn tid(&self) -> u32 {
        self.thread.tid
    }

    fn execname(&self) -> &str {
        self.processes.thread_name(self.thread)
    }

    fn function(&self) -> &str {
        &self.binding.function
    }

    fn address(&self) -> u64 {
        let place = self.binding.code.zip(self.now(|snapshot| snapshot.bias()).ok());
        place.map_or(0, |(code, bias)| code.address.wrapping_add(bias))
    }

    fn point(&self) -> &str {
        &self.binding.point
    }

    fn is_defined(&self, need: usize) -> bool {
        self.binding.origins.get(need).is_some_and(Origin::is_defined)
    }

    #[inline]
    fn value(&self, need: usize, inputs: &[i64]) -> Result<Value, String> {
        match self.binding.origins.get(need).ok_or("this point has no values")? {
            Origin::Snapshot { extraction, is_at_exit } => {
                self.with_snapshot(*is_at_exit, inputs, |snapshot| match extraction {
                    Extraction::Number(bits, kind) => {
                        Ok(Value::Integer(number(bits.evaluate(snapshot)?, kind).cast_signed()))
                    }
                    Extraction::Pretty(reading) => pretty(reading, snapshot).map(Value::Text),
                    Extraction::List { variables, is_pretty } => {
                        let each = variables.iter().map(|(name, it)| {
                            format!("{name}={}", listed(it, *is_pretty, snapshot))
                        });
                        Ok(Value::Text(each.collect::<Vec<_>>().join(" ")))
                    }
                })
            }
            Origin::Field(origin) => {
                self.fields().ok_or("this point has no values")?.value(*origin)
            }
            Origin::Text(text) => Ok(Value::Text(text.clone())),
            Origin::Missing(missing) => Err(missing.cause.clone()),
        }
    }

    fn argument(&self, number: u32) -> Result<i64, String> {
        let bits = match self.binding.code {
            Some(code) if code.is_entry => self.with_snapshot(false, &[], |it| {
                code.convention.argument(number as usize).evaluate(it)
            })?,
            Some(_) => {
                return Err(
                    "only a function's entry has numbered arguments; add `.call` to the point"
                        .into(),
                );
            }
            None => self
                .fields()
                .and_then(|it| it.argument(number))
                .ok_or(format!("argument {number} was not recorded"))?,
        };
        Ok(bits.cast_signed())
    }

    fn register(&self, name: &str) -> Result<i64, String> {
        let convention =
            self.binding.code.ok_or("a recording and a tracepoint have no registers")?.convention;
        let bits = match convention
            .register_named(name)
            .ok_or_else(|| format!("there is no register `{name}`"))?
        {
            number if number == convention.program_counter() && self.result.is_none() => {
                self.address()
            }
            number => self.now(|snapshot| snapshot.register(number))?,
        };
        Ok(bits.cast_signed())
    }

    fn read_text(&self, address: u64, max_length: usize) -> Result<String, String> {
        let decode = |bytes: &[u8]| {
            String::from_utf8_lossy(&bytes[..bytes.len().min(max_length)]).into_owned()
        };
        match self.fields() {
            Some(fields) => fields
                .text(address)
                .map(decode)
                .ok_or(format!("the string at {address:#x} was not recorded")),
            None => self.now(|snapshot| Ok(decode(&snapshot.text(address, max_length)?.bytes))),
        }
    }

    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String> {
        self.now(|snapshot| snapshot.load(address, size))
    }

    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, String> {
        self.now(|snapshot| Ok(snapshot.block(address, length)?.into_owned()))
    }

    fn stack(&self) -> Result<Vec<String>, String> {
        let stack = self.stack.ok_or("no stack was recorded here")?;
        let definitions = &self.recording.definitions;
        let names = &self.recording.names;
        let lines = definitions.stacks.frames(stack).flat_map(|id| {
            let frame = definitions.frame(id);
            let module = definitions.module(frame.module).path.display();
            names.locations(id).iter().map(move |location| {
                format!(
                    " {:#x} : {} [{module}]",
                    frame.address,
                    names.function_name(location.function)
                )
            })
        });
        let end = Some(definitions.stacks.end(stack)).filter(|&end| end != StackEnd::Complete);
        Ok(lines.chain(end.map(|end| format!(" [incomplete: {}]", end.reason()))).collect())
    }
}
