/* Two fields that are laid out as blobs are. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER newer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "blobs.h"

#if !defined(BLOBS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BLOBS_H
#include <lttng/tracepoint.h>

#if LTTNG_UST_MINOR_VERSION >= 14
LTTNG_UST_TRACEPOINT_EVENT(newer, blobs, LTTNG_UST_TP_ARGS(const char *, bytes), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_fixed_length_blob(fixed, bytes, 2, NULL)
    lttng_ust_field_variable_length_blob(counted, bytes, unsigned, 3, NULL)))
#else
LTTNG_UST_TRACEPOINT_EVENT(newer, blobs, LTTNG_UST_TP_ARGS(const char *, bytes), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_array(char, fixed, bytes, 2)
    lttng_ust_field_sequence(char, counted, bytes, unsigned, 3)))
#endif
#endif

#include <lttng/tracepoint-event.h>
