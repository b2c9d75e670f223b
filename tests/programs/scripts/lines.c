/* Lines and inlined calls whose counts are known. The tests find a line by its comment. */
#include <stdio.h>

volatile long sink;

static inline __attribute__((always_inline)) void note(long amount)
{
    sink += amount;
}

__attribute__((noinline, weak)) long walk(long count)
{
    long total = 0;
    for (long step = 0; step < count; step++) {
        sink = step; /* every turn */
        if (step % 3 == 0) {
            total += printf("%ld\n", step); /* every third */
            note(step);
        }
    }
    note(1000);
    return total;
}

int main(void)
{
    return walk(30) + walk(3) != 28;
}
