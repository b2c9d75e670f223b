/* For each line of its input, emits that many numbered events. Then it says whether they are on. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#define PROVIDER told
#include "provider.h"
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    char line[64] = "0";
    int n = 0;
    do {
        for (int end = n + atoi(line); n < end; n++)
            HIT(n, "main");
        puts(lttng_ust_tracepoint_enabled(told, hit) ? "on" : "off");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 0;
}
