/* A provider as LTTng-UST 2.14 makes them. With older headers it rewrites its own description, for
   which it is linked with -z norelro. */
#include <lttng/ust-events.h>
#include <lttng/ust-version.h>
#undef LTTNG_UST_PROVIDER_MAJOR
#define LTTNG_UST_PROVIDER_MAJOR 4
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "blobs.h"

#if LTTNG_UST_MINOR_VERSION < 14
static void make_blobs(void)
{
    static const struct { unsigned type, size; unsigned long length; } fixed = {8, 24, 2}, counted = {9, 24, 0};
    const struct lttng_ust_probe_desc *volatile provider = &lttng_ust__probe_desc___newer;
    struct lttng_ust_event_field **fields = (void *)provider->event_desc[0]->tp_class->fields;
    fields[0]->type = (const void *)&fixed;
    fields[2]->type = (const void *)&counted;
}
__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = make_blobs;
#endif

int main(void)
{
    lttng_ust_tracepoint(newer, blobs, "\1\xff\3");
    return 0;
}
