//! The agent's idea of LTTng's structures, held against the installed headers.

#[allow(dead_code)]
#[path = "../../../../inprocess/agent/image/lttng/abi.rs"]
mod abi;

use crate::lab::Lab;
use abi::*;
use std::mem::offset_of;

const PRELUDE: &str = "
#include <lttng/tracepoint.h>
#include <lttng/ust-events.h>
#include <lttng/ust-ringbuffer-context.h>
#include <lttng/ust-version.h>
#include <stdio.h>
#define CHECK(claim) if (!(claim)) puts(#claim);
int main(void) {
";

fn size_of_member<T, M>(_: fn(&T) -> &M) -> usize {
    size_of::<M>()
}

/// Claims in C about a structure's size, and the place and size of members with the same names.
macro_rules! layout {
    ($ours:ident $relation:tt $theirs:ident: $($member:ident)*) => {{
        let theirs = concat!("struct lttng_ust_", stringify!($theirs));
        let mut claims = vec![format!("{} {} sizeof({theirs})", size_of::<$ours>(), stringify!($relation))];
        $(
            let name = stringify!($member).trim_start_matches("r#");
            let size = size_of_member(|it: &$ours| &it.$member);
            claims.push(format!("offsetof({theirs}, {name}) == {}", offset_of!($ours, $member)));
            claims.push(format!("sizeof((({theirs} *)0)->{name}) == {size}"));
        )*
        claims
    }};
}

/// Claims about which bit of our `flags` each bit-field is.
macro_rules! flags {
    ($ours:ident $theirs:ident: $($member:ident = $bit:literal)+) => {
        vec![$(format!(
            "((unsigned char *)&(struct lttng_ust_{}){{.{} = 1}})[{}] == {}",
            stringify!($theirs), stringify!($member), offset_of!($ours, flags), $bit
        )),+]
    };
}

/// We may read only the start of what a program makes. What we make has to be whole.
fn structures() -> Vec<Vec<String>> {
    vec![
        layout!(Tracepoint == tracepoint:
            struct_size provider_name event_name state probes tracepoint_provider_ref signature),
        layout!(Probe == tracepoint_probe: func data),
        layout!(Type <= type_string: struct_size),
        layout!(IntegerType <= type_integer: size alignment base),
        flags!(IntegerType type_integer: signedness = 1 reverse_byte_order = 2),
        layout!(FloatType <= type_float: exp_dig mant_dig alignment),
        flags!(FloatType type_float: reverse_byte_order = 1),
        layout!(EnumType <= type_enum: desc container_type),
        layout!(ArrayType <= type_array: elem_type length alignment encoding),
        layout!(SequenceType <= type_sequence: length_name elem_type alignment encoding),
        layout!(EnumValue == enum_value: value),
        flags!(EnumValue enum_value: signedness = 1),
        layout!(EnumEntry <= enum_entry: struct_size start end string options),
        layout!(EnumDesc <= enum_desc: struct_size name entries nr_entries),
        layout!(EventField <= event_field: struct_size name r#type),
        flags!(EventField event_field: nowrite = 1 nofilter = 2),
        layout!(TracepointClass <= tracepoint_class:
            struct_size fields nr_fields probe_callback signature),
        layout!(EventDesc <= event_desc: struct_size event_name probe_desc tp_class loglevel),
        layout!(ProbeDesc <= probe_desc: struct_size provider_name event_desc nr_events major minor),
        layout!(ProbeCtx <= probe_ctx: struct_size ip),
        layout!(RingBufferCtx <= ring_buffer_ctx:
            struct_size client_priv data_size largest_align probe_ctx r#priv),
        layout!(EventCommon == event_common:
            struct_size r#priv r#type child enabled eval_filter run_filter),
        layout!(EventRecorder == event_recorder: struct_size parent r#priv chan),
        layout!(ChannelBuffer == channel_buffer: struct_size parent r#priv ops),
        layout!(ChannelCommon == channel_common: struct_size r#priv r#type child enabled session),
        layout!(Session == session: struct_size r#priv active),
        layout!(ChannelBufferOps == channel_buffer_ops:
            struct_size r#priv event_reserve event_commit event_write event_strcpy event_pstrcpy_pad),
    ]
}

const CONSTANTS: [(&str, u32); 11] = [
    ("LTTNG_UST_PROVIDER_MAJOR - (LTTNG_UST_MINOR_VERSION > 13)", PROVIDER_MAJORS[0]),
    ("lttng_ust_type_integer", kind::INTEGER),
    ("lttng_ust_type_string", kind::STRING),
    ("lttng_ust_type_float", kind::FLOAT),
    ("lttng_ust_type_enum", kind::ENUM),
    ("lttng_ust_type_array", kind::ARRAY),
    ("lttng_ust_type_sequence", kind::SEQUENCE),
    ("lttng_ust_string_encoding_none", 0),
    ("LTTNG_UST_ENUM_ENTRY_OPTION_IS_AUTO", 1),
    ("LTTNG_UST_EVENT_TYPE_RECORDER", 0),
    ("LTTNG_UST_EVENT_FILTER_ACCEPT", 0),
];

#[test]
fn offsets_sizes_and_constants_are_those_of_the_headers() {
    let constants = CONSTANTS.map(|(name, value)| format!("{name} == {value}"));
    let claims = structures().into_iter().flatten().chain(constants);
    let checks: Vec<_> = claims.map(|claim| format!("CHECK(({claim}))")).collect();
    let lab = Lab::new();
    lab.write("check.c", format!("{PRELUDE}{}\nputs(\"done\"); }}\n", checks.join("\n")));
    assert_eq!(lab.sh("gcc check.c -o check; ./check").stdout, "done\n");
}
