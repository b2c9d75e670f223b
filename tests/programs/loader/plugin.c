/* Emits PROVIDER:hit, with the fields that FIELDS gives. */
#include <tracewright.h>

#ifndef FIELDS
#define FIELDS TW_I32(n, n), TW_STR(from, "plugin")
#endif

void plugin_run(int times)
{
    for (int n = 0; n < times; n++)
        TW_EVENT(PROVIDER, hit, FIELDS);
}
