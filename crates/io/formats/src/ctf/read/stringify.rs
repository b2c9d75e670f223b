//! Text for the values inside variants and inside arrays of strings or structures.

use std::io::Write;
use tracewright_schema::{Number, Value};

pub fn put(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Number(number) => put_number(out, number),
        Value::Null => {}
        Value::Text(text) | Value::Bytes(text) => {
            out.extend([b"'", text, b"'"].into_iter().flatten())
        }
        Value::Array(elements) => {
            out.push(b'[');
            for (index, number) in elements.enumerate() {
                out.extend(if index == 0 { "" } else { ", " }.bytes());
                put_number(out, number);
            }
            out.push(b']');
        }
    }
}

fn put_number(out: &mut Vec<u8>, number: Number) {
    let written = match number {
        Number::Signed(value) => write!(out, "{value}"),
        Number::Unsigned(value) => write!(out, "{value}"),
        Number::Hex(value) | Number::Pointer(value) => write!(out, "{value:#x}"),
        Number::Float32(value) => write!(out, "{value}"),
        Number::Float64(value) => write!(out, "{value}"),
        Number::Bool(value) => write!(out, "{value}"),
    };
    written.expect("memory takes any write");
}
