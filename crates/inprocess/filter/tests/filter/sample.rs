//! The one event that every test filters.

use tracewright_diagnostic::Diagnostic;
use tracewright_filter::{Event, Filter, accepts};
use tracewright_schema::EventType;

const SIGNATURE: &str = "event.INFO.shop.order.i32.id.i8.neg.u64.big.f64.half.f32.small.f64.nan\
    .bool.paid.enum_s.state.str.item.str.starred.str.odd.str.nothing.text.padded\
    .i16s.shorts.f32s.floats.bytes.raw.u64s.absent.u8.größe";
const ENUMERATORS: [(&str, u64); 3] =
    [("enum_s.IDLE", 0), ("enum_s.FAILED", -1i64 as u64), ("enum_s.FULL", 2)];

enum FieldValue {
    Bits(u64),
    Bytes(Vec<u8>),
    Null,
}

pub struct Sample(Vec<FieldValue>);

impl Sample {
    pub fn new() -> Self {
        use FieldValue::*;
        Self(vec![
            Bits(6),
            Bits(-8i64 as u64),
            Bits(u64::MAX),
            Bits(0.5f64.to_bits()),
            Bits((-1.5f32).to_bits().into()),
            Bits(f64::NAN.to_bits()),
            Bits(1),
            Bits(-1i64 as u64),
            Bytes(b"abcab".into()),
            Bytes(b"a*b".into()),
            Bytes("\"\\\n\u{a0}é".into()),
            Null,
            Bytes(b"abcab\0\xff".into()),
            Bytes([1i16, -2].map(i16::to_ne_bytes).concat()),
            Bytes(2.5f32.to_ne_bytes().into()),
            Bytes(vec![0, 0xff]),
            Null,
            Bits(3),
        ])
    }
}

impl Event for Sample {
    fn bits(&self, field: usize) -> Option<u64> {
        if let FieldValue::Bits(bits) = self.0.get(field)? { Some(*bits) } else { None }
    }

    fn bytes(&self, field: usize) -> Option<&[u8]> {
        if let FieldValue::Bytes(bytes) = self.0.get(field)? { Some(bytes) } else { None }
    }

    fn vpid(&self) -> u32 {
        10
    }

    fn vtid(&self) -> u32 {
        11
    }

    fn procname(&self) -> &[u8] {
        b"till\0\0\0\0"
    }
}

pub fn compile(text: &str) -> Result<Vec<u8>, Diagnostic> {
    let event_type = EventType::from_signature(SIGNATURE, ENUMERATORS.into_iter()).unwrap();
    Filter::parse(text)?.compile(&event_type)
}

pub fn verdict(text: &str) -> Result<bool, Diagnostic> {
    Ok(accepts(&compile(text)?, &Sample::new()))
}
