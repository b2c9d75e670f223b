//! Describes an event to the recorder, in the form that `channel::lttng` gives.

use super::abi::{
    ArrayType, EnumEntry, EnumType, EventDesc, EventField, FixedBlobType, FloatType, IntegerType,
    ProbeDesc, SequenceType, Type, kind,
};
use super::pointers;
use tracewright_channel::lttng::{EVENT, flag, shape};

const DEFAULT_LEVEL: i32 = 13;
/// CTF 1.8 has no blobs, so they are arrays of these.
const BYTE: [u64; 4] = [shape::NUMBER, 8, 8, flag::HEX];

type Put<'a> = &'a mut dyn FnMut(&[u8]);

/// What a provider says about one of its events.
#[derive(Clone, Copy)]
pub struct Definition {
    pub provider: &'static [u8],
    pub name: &'static [u8],
    /// The C types of its arguments. A call site with others must not reach its probe.
    pub signature: &'static [u8],
    pub level: i32,
    pub fields: &'static [Option<&'static EventField>],
    pub probe: usize,
}

impl Type {
    /// # Safety
    /// `T` is the structure for this kind of type.
    pub unsafe fn whole<T>(&self) -> &T {
        // SAFETY: this is its first member.
        unsafe { &*(core::ptr::from_ref(self).addr() as *const T) }
    }
}

impl Definition {
    /// Returns `None` while parts of it are null, as they are before a C++ provider's constructors
    /// run.
    pub fn of(provider: &ProbeDesc, event: &EventDesc) -> Option<Self> {
        let class = event.tp_class?;
        // SAFETY: the class says how many there are.
        let fields = unsafe { pointers::<EventField>(class.fields, class.nr_fields) };
        let definition = Self {
            provider: provider.provider_name.bytes(),
            name: event.event_name.bytes(),
            signature: class.signature.bytes(),
            level: event.loglevel.copied().flatten().map_or(DEFAULT_LEVEL, |level| *level),
            fields,
            probe: class.probe_callback,
        };
        let is_whole = class.probe_callback != 0 && fields.len() == class.nr_fields;
        definition.describe(&mut |_| {}).filter(|()| is_whole).map(|()| definition)
    }

    pub fn describe(&self, put: Put) -> Option<()> {
        [EVENT, b"\0", self.provider, b":", self.name, b"\0"].into_iter().for_each(&mut *put);
        words(put, [self.level as u64]);
        for field in self.fields {
            let field = (*field)?;
            [field.name.bytes(), b"\0"].into_iter().for_each(&mut *put);
            words(put, [(field.flags & 3).into()]);
            describe_type(put, field.r#type?)?;
        }
        Some(())
    }
}

fn words<const N: usize>(put: Put, words: [u64; N]) {
    words.iter().for_each(|word| put(&word.to_ne_bytes()));
}

fn describe_type(put: Put, of: &Type) -> Option<()> {
    // SAFETY: each kind is read as its own structure, and an enum says how many entries it has.
    unsafe {
        match of.kind {
            kind::STRING => words(put, [shape::STRING]),
            kind::ENUM => {
                let EnumType { desc, container_type, .. } = of.whole();
                let put = &mut *put;
                let entries = pointers::<EnumEntry>((*desc)?.entries, (*desc)?.nr_entries as usize);
                words(put, [shape::ENUM, entries.len() as u64]);
                for entry in entries {
                    let EnumEntry { start, end, string, options, .. } = (*entry)?;
                    words(put, [start.value, end.value, (options & 1).into()]);
                    [string.bytes(), b"\0"].into_iter().for_each(&mut *put);
                }
                describe_number(put, (*container_type)?);
            }
            kind::ARRAY => {
                let ArrayType { elem_type, length, encoding, .. } = of.whole();
                words(put, [shape::ARRAY, (*encoding).into(), (*length).into()]);
                describe_number(put, (*elem_type)?);
            }
            kind::SEQUENCE => {
                let SequenceType { elem_type, encoding, .. } = of.whole();
                words(put, [shape::SEQUENCE, (*encoding).into()]);
                describe_number(put, (*elem_type)?);
            }
            kind::FIXED_BLOB => {
                words(put, [shape::ARRAY, 0, of.whole::<FixedBlobType>().length as u64]);
                words(put, BYTE);
            }
            kind::COUNTED_BLOB => {
                words(put, [shape::SEQUENCE, 0]);
                words(put, BYTE);
            }
            _ => describe_number(put, of),
        }
    }
    Some(())
}

fn describe_number(put: Put, of: &Type) {
    let if_so = |holds: bool, flag: u64| if holds { flag } else { 0 };
    match of.kind {
        kind::INTEGER => {
            // SAFETY: that is its kind.
            let &IntegerType { size, alignment, flags, base, .. } = unsafe { of.whole() };
            let sign_and_order =
                if_so(flags & 1 != 0, flag::SIGNED) | if_so(flags & 2 != 0, flag::SWAPPED);
            words(
                put,
                [
                    shape::NUMBER,
                    size.into(),
                    alignment.into(),
                    sign_and_order | if_so(base == 16, flag::HEX),
                ],
            );
        }
        kind::FLOAT => {
            // SAFETY: that is its kind.
            let &FloatType { exp_dig, mant_dig, alignment, flags, .. } = unsafe { of.whole() };
            let flags = flag::FLOAT | if_so(flags & 1 != 0, flag::SWAPPED);
            words(
                put,
                [shape::NUMBER, exp_dig.wrapping_add(mant_dig).into(), alignment.into(), flags],
            );
        }
        unknown => words(put, [shape::UNKNOWN, unknown.into()]),
    }
}
