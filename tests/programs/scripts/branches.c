/* Control flow of every kind, for a probe on each line. It prints a digest of all that it did. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned long digest;
static jmp_buf escape;

static __attribute__((noinline)) void mix(long value)
{
    digest = digest * 31 + value;
}

static void nothing(void)
{
}

static __attribute__((noinline)) int choose(int kind)
{
    int result = 0;
    switch (kind) {
    case 0:
        result++;
    case 1:
        result += 2;
    case 2:
        mix(result);
        break;
    case 3:
    case 4:
        return -1;
    case 5:
        break;
    case 6:
        mix(6);
    default:
        result = kind * kind;
    }
    return result;
}

static __attribute__((noinline)) long interpret(const unsigned char *code)
{
    static const int distances[] = {0, &&twice - &&add, &&stop - &&add};
    long value = 1;
    goto *(&&add + distances[*code++]);
add:
    value++;
twice:
    value *= 2;
    goto *(&&add + distances[*code++]);
stop:
    return value;
}

/* A leaf, so its variables lie below the stack pointer, and comparisons span lines. */
static __attribute__((noinline)) double leaf(double start, int turns)
{
    volatile double parts[4] = {start, 1, 2, 3};
    long double wide = start;
    do {
        wide += parts[turns & 3];
        start =
            start > 10
                ? start / 3
                : start * 2;
    } while (--turns > 0);
    return wide + start;
}

static __attribute__((noinline)) void descend(int depth, void (*visit)(void))
{
    if (depth == 0)
        longjmp(escape, 1);
    visit();
    if (depth & 1)
        visit();
    descend(depth - 1, visit);
    abort();
}

int main(void)
{
    for (volatile int round = 0; round < 20; round++) {
        mix(choose(round % 9));
        mix(interpret((const unsigned char[]){round & 1, 0, 1, 2}));
        mix(leaf(round, round) * 100);
        if (!setjmp(escape))
            descend(round % 4, nothing);
    }
    printf("%lu\n", digest);
}
