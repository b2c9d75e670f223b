/* Does as each line of its input says, and answers when it has: a number emits that many numbered
 * ticks, `alarm` emits an alarm, and `crash` crashes. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracewright.h>

int main(void)
{
    long n = 0;
    char line[64];
    do {
        printf("%ld\n", n);
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin))
            return 0;
        for (long end = n + atol(line); n < end; n++)
            TW_EVENT(clock, tick, TW_I64(n, n));
        if (line[0] == 'a')
            TW_EVENT(clock, alarm, TW_I64(n, n));
    } while (line[0] != 'c');
    return raise(SIGSEGV);
}
