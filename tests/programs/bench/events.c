/* Usage: events integers|string|span COUNT [THREADS]. Fires bench:ready once, then times COUNT of the
 * kind on each of one or two threads. It is also C++. With WITH_LTTNG defined, the tracepoints are
 * LTTng-UST's, and with WITH_TRACY, a span is Tracy's zone. */
#include "stopwatch.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_provider.h"
#define READY() lttng_ust_tracepoint(bench, ready)
#define INTEGERS(i, bytes) lttng_ust_tracepoint(bench, integers, i, bytes)
#define STRING(i, text) lttng_ust_tracepoint(bench, string, i, text)
/* LTTng has no spans, so its users write a pair of events. */
#define SPAN(i) \
    lttng_ust_tracepoint(bench, span, i); \
    lttng_ust_tracepoint(bench, end)
#elif defined(WITH_TRACY)
#include <tracy/Tracy.hpp>
#define READY()
#define INTEGERS(i, bytes) abort()
#define STRING(i, text) ((void)(text), abort())
#define SPAN(i) ZoneScopedN("span")
#else
#include <tracewright.h>
#define READY() TW_EVENT(bench, ready)
#define INTEGERS(i, bytes) TW_EVENT(bench, integers, TW_U64(id, i), TW_I32(size, bytes))
#define STRING(i, text) TW_EVENT(bench, string, TW_U64(id, i), TW_STR(path, text))
#define SPAN(i) TW_SPAN(bench, span, TW_U64(id, i))
#endif

/* Aligned alike in both builds, since a disabled loop is so short that its placement matters. */
#define TIMED __attribute__((noinline, aligned(64)))

/* Twelve bits with no short period, so that the values do not compress to nothing. */
static inline uint32_t scatter(uint64_t i) {
    uint64_t mixed = i * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 52;
}

static TIMED void integers(uint64_t count) {
    for (uint64_t i = 0; i < count; i++) INTEGERS(i, scatter(i));
}

static TIMED void string(uint64_t count) {
    static const char *const paths[] = {"/", "/cart/checkout", "/static/images/logo.png",
                                        "/api/v2/orders?status=open&page=3"};
    for (uint64_t i = 0; i < count; i++) STRING(i, paths[scatter(i) % 4]);
}

static TIMED void span(uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        SPAN(i);
    }
}

static void (*fire)(uint64_t);
static uint64_t count;

static void work(void) { fire(count); }

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    fire = !strcmp(argv[1], "integers") ? integers
           : !strcmp(argv[1], "string") ? string
           : !strcmp(argv[1], "span")   ? span
                                        : NULL;
    if (!fire) return 2;
    count = strtoull(argv[2], NULL, 10);

    READY();
    print_cost(work, count, argc > 3 ? atoi(argv[3]) : 1);
    return 0;
}
