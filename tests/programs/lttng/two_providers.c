/* Fires once with each library in its arguments loaded, and once more after the first has gone. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include "provider.h"
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *first = dlopen(argv[1], RTLD_NOW);
    HIT(1, "main");
    if (argc != 3 || !first || !dlopen(argv[2], RTLD_NOW))
        return 1;
    HIT(2, "main");
    dlclose(first);
    HIT(3, "main");
    return 0;
}
