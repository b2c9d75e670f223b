/* With -DLIBRARY, functions whose names and code are not one to one. Without, 100 calls of each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef LIBRARY
#define APART __attribute__((noipa))
volatile long sink;

APART static long chosen_slowly(long x) { return x + sink; }
APART static long chosen_quickly(long x) { return x + 1; }
static void *choose(void) { return sink ? chosen_slowly : chosen_quickly; }
long chosen(long) __attribute__((ifunc("choose")));

APART long original(long x) { return x * 3; }
long __also_known(long) __attribute__((alias("original")));

APART __attribute__((symver("versioned@V1"))) long first_version(long x) { return x + 5; }
APART __attribute__((symver("versioned@@V2"))) long second_version(long x) { return x + 6; }

/* GCC clones it for its constant argument, and moves its call of abort into a cold part. */
__attribute__((noinline)) static long cloned(long x, int factor)
{
    if (x == 99)
        abort();
    for (int i = 0; i < factor; i++)
        sink += x;
    return sink;
}
APART __attribute__((cold)) static void rarely(void) { sink++; }
APART long has_cold_part(long x)
{
    if (x % 10 == 0)
        rarely();
    return cloned(-x, 3) + 1;
}

static inline __attribute__((always_inline)) long only_inlined(long x) { return x * sink; }
APART long inlines(long x) { return only_inlined(x) + 1; }

APART static long tail_last(long x) { return x * 7 + sink; }
APART static long tail_middle(long x) { return tail_last(x + 1); }
APART long tail_first(long x) { return tail_middle(x + 1); }

APART _Noreturn void never_returns(long x)
{
    printf("%ld\n", x);
    exit(0);
}
#else
long chosen(long), original(long), __also_known(long), versioned(long), old_versioned(long);
long has_cold_part(long), inlines(long), tail_first(long);
_Noreturn void never_returns(long);
__asm__(".symver old_versioned, versioned@V1");

int main(int argc, char **argv)
{
    char text[64] = "";
    long sum = time(NULL) < 0;
    for (long i = 0; i < 100; i++) {
        sum += chosen(i) + original(i) + __also_known(i) + versioned(i) + old_versioned(i);
        sum += has_cold_part(i) + inlines(i) + tail_first(i) + !strcmp(argv[0], text);
        memcpy(text, "copy", argc);
        for (int twice = 0; twice < 2; twice++)
            memmove(text + 1, text, argc);
    }
    never_returns(sum);
}
#endif
