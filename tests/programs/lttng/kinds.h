/* A provider with every kind of field, an event class and several log levels. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER all
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "kinds.h"

#if !defined(KINDS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define KINDS_H
#include <arpa/inet.h>
#include <lttng/tracepoint.h>
#include <stdint.h>

LTTNG_UST_TRACEPOINT_EVENT(all, numbers, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int8_t, i8, INT8_MIN)
    lttng_ust_field_integer(int16_t, i16, INT16_MIN)
    lttng_ust_field_integer(int32_t, i32, INT32_MIN)
    lttng_ust_field_integer(int64_t, i64, INT64_MIN)
    lttng_ust_field_integer(uint8_t, u8, UINT8_MAX)
    lttng_ust_field_integer(uint16_t, u16, UINT16_MAX)
    lttng_ust_field_integer(uint32_t, u32, UINT32_MAX)
    lttng_ust_field_integer(uint64_t, u64, UINT64_MAX)
    lttng_ust_field_integer_hex(uint32_t, hex, 0xbeef)
    lttng_ust_field_integer_network(uint16_t, port, htons(8080))
    lttng_ust_field_integer_network_hex(uint32_t, host, htonl(0x7f000001))
    lttng_ust_field_float(float, f32, 0.25)
    lttng_ust_field_float(double, f64, -1.5)))

LTTNG_UST_TRACEPOINT_EVENT(all, texts, LTTNG_UST_TP_ARGS(const char *, none), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_string(plain, "é")
    lttng_ust_field_string(empty, "")
    lttng_ust_field_string(null, none)
    lttng_ust_field_array_text(char, full, "abcdef", 3)
    lttng_ust_field_array_text(char, padded, "ab\0cdef", 6)
    lttng_ust_field_sequence_text(char, counted, "abcdef", uint8_t, 4)))

LTTNG_UST_TRACEPOINT_EVENT(all, lists,
    LTTNG_UST_TP_ARGS(const int16_t *, shorts, const uint32_t *, swapped), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_array(int16_t, array, shorts, 3)
    lttng_ust_field_array_hex(uint16_t, array_hex, shorts, 2)
    lttng_ust_field_array_network(uint32_t, array_net, swapped, 2)
    lttng_ust_field_array_network_hex(uint32_t, array_net_hex, swapped, 1)
    lttng_ust_field_sequence(int16_t, seq, shorts, size_t, 3)
    lttng_ust_field_sequence_hex(uint16_t, seq_hex, shorts, uint16_t, 1)
    lttng_ust_field_sequence_network(uint32_t, seq_net, swapped, unsigned, 2)
    lttng_ust_field_sequence(int16_t, nothing, shorts, unsigned, 0)))

LTTNG_UST_TRACEPOINT_ENUM(all, states, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_auto("FIRST")
    lttng_ust_field_enum_value("BROKEN", -1)
    lttng_ust_field_enum_range("BUSY", 10, 19)
    lttng_ust_field_enum_auto("AFTER_BUSY")))

LTTNG_UST_TRACEPOINT_EVENT(all, state, LTTNG_UST_TP_ARGS(int, n), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_enum(all, states, int, state, n)))

LTTNG_UST_TRACEPOINT_EVENT(all, hidden,
    LTTNG_UST_TP_ARGS(int, n, const char *, word, const int16_t *, shorts), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer_nowrite(int, twice, 2 * n)
    lttng_ust_field_string_nowrite(word, word)
    lttng_ust_field_sequence_nowrite(int16_t, rest, shorts + n, unsigned, 3 - n)
    lttng_ust_field_float_nowrite(double, half, n / 2.0)
    lttng_ust_field_integer(int, n, n)))

LTTNG_UST_TRACEPOINT_EVENT(all, large,
    LTTNG_UST_TP_ARGS(const char *, text, const uint32_t *, values, unsigned, count), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_string(text, text)
    lttng_ust_field_sequence(uint32_t, values, values, unsigned, count)
    lttng_ust_field_integer(int, n, 7)))

LTTNG_UST_TRACEPOINT_EVENT_CLASS(all, counted, LTTNG_UST_TP_ARGS(int, n), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int, n, n)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(all, counted, all, level_error, LTTNG_UST_TP_ARGS(int, n))
LTTNG_UST_TRACEPOINT_LOGLEVEL(all, level_error, LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR)
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(all, counted, all, level_unit, LTTNG_UST_TP_ARGS(int, n))
LTTNG_UST_TRACEPOINT_LOGLEVEL(all, level_unit, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT)
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(all, counted, all, level_unset, LTTNG_UST_TP_ARGS(int, n))
#endif

#include <lttng/tracepoint-event.h>
