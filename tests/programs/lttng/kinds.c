/* Fires each event of kinds.h. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "kinds.h"

static const int16_t shorts[] = {1, INT16_MAX, INT16_MIN};

__attribute__((noinline)) static void fire_large(void)
{
    static char text[60001];
    static uint32_t values[15000];
    for (unsigned i = 0; i < 60000; i++)
        text[i] = 'a' + i % 26;
    for (unsigned i = 0; i < 15000; i++)
        values[i] = i;
    lttng_ust_tracepoint(all, large, text, values, 15000);
}

__attribute__((noinline)) static void fire_levels(void)
{
    lttng_ust_tracepoint(all, level_error, 1);
    lttng_ust_tracepoint(all, level_unit, 2);
    lttng_ust_tracepoint(all, level_unset, 3);
}

int main(void)
{
    const uint32_t swapped[] = {htonl(1), htonl(0x01020304)};
    const char *const words[] = {"zero", "one", "two"};
    const int states[] = {0, -1, 10, 19, 20, 5};
    lttng_ust_tracepoint(all, numbers);
    lttng_ust_tracepoint(all, texts, NULL);
    lttng_ust_tracepoint(all, lists, shorts, swapped);
    for (int i = 0; i < 6; i++)
        lttng_ust_tracepoint(all, state, states[i]);
    for (int n = 0; n < 3; n++)
        lttng_ust_tracepoint(all, hidden, n, words[n], shorts);
    fire_large();
    fire_levels();
    return 0;
}
