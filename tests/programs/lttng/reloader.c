/* Loads and unloads its provider's library 20 times, while another thread keeps firing. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include "provider.h"
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int fired, is_done;

static void *keep_firing(void *unused)
{
    for (; !is_done; fired++) {
        HIT(fired, "thread");
        if (fired % 16 == 0)
            sched_yield();
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2 || pthread_create(&thread, NULL, keep_firing, NULL))
        return 1;
    for (int round = 0; round < 20; round++) {
        HIT(round, "no provider");
        void *provider = dlopen(argv[1], RTLD_NOW);
        if (!provider)
            return 1;
        HIT(round, "main");
        /* By the second, one has begun and ended with the provider there. */
        for (int start = fired; fired < start + 2;)
            sched_yield();
        dlclose(provider);
    }
    is_done = 1;
    return pthread_join(thread, NULL);
}
