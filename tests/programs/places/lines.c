/* Tests find lines by the words in their comments. */
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

static inline __attribute__((always_inline)) int twice(int x)
{
    sink = x; /* in twice */
    return 2 * sink;
}

/* between functions */

__attribute__((noinline)) int total(int count) /* declares total */
{
    int sum = sink; /* first in total */
    /* no code */
    for (int i = 0; i < count; i++)
        sum += twice(i + sum);
    printf("%d\n", sum); /* prints */
    return sum;
}

int unused(int x)
{
    return twice(x) + 1;
}

int main(int argc, char **argv)
{
    int first = twice(argc); /* first in main */
    sink = total(first); /* calls total */
    return getenv(argv[0]) != 0;
}
