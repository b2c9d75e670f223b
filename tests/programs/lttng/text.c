/* Uses tracef and tracelog in each of their forms, and has no provider of its own. */
#include <lttng/tracef.h>
#include <lttng/tracelog.h>

__attribute__((noinline)) static void with_list(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    lttng_ust_vtracef(format, list);
    va_end(list);
    va_start(list, format);
    lttng_ust_vtracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO, format, list);
    va_end(list);
}

int main(void)
{
    /* More integers than there are registers for arguments. */
    lttng_ust_tracef("%d %d %d %d %d %d %d %.1f %s", 1, 2, 3, 4, 5, 6, 7, 8.5, "nine");
#line 100 "text.c"
    lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "%d %d %d %.1f", 1, 2, 3, 4.5);
    with_list("%s %.1f", "list", 0.5);
    for (int width = 511; width <= 513; width++)
        lttng_ust_tracef("%0*d", width, 1);
    with_list("%05000d", 2);
    return 0;
}
