/* For LD_PRELOAD. The agent stands in front of prctl too, and must not cut this out. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <tracewright.h>

int prctl(int option, long a, long b, long c, long d)
{
    TW_EVENT(wrapper, prctl);
    return ((int (*)(int, ...))dlsym(RTLD_NEXT, "prctl"))(option, a, b, c, d);
}

void plugin_run(int times)
{
    const int get_dumpable = 3;
    int (*first)(int, ...) = dlsym(RTLD_DEFAULT, "prctl");
    TW_EVENT(wrapper, hit);
    printf("dumpable %d\n", first(get_dumpable, 0L, 0L, 0L, 0L));
    ((void (*)(int))dlsym(RTLD_NEXT, "plugin_run"))(times);
}
