/* A provider written with the macros from before LTTng-UST 2.13. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER old
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "old.h"

#if !defined(OLD_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define OLD_H
#include <lttng/tracepoint.h>

TRACEPOINT_EVENT(old, hit, TP_ARGS(int, n), TP_FIELDS(ctf_integer(int, n, n) ctf_string(from, "old")))
TRACEPOINT_LOGLEVEL(old, hit, TRACE_WARNING)
#endif

#include <lttng/tracepoint-event.h>
