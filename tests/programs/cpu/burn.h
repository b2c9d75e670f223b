/* Spends a known amount of the calling thread's CPU time, whatever else the machine is doing. */
#include <time.h>

static inline long thread_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define BURN(ms)                                                                                   \
    for (long end_ = thread_ms() + (ms); thread_ms() < end_;)                                      \
        for (volatile int spin_ = 0; spin_ < 100000; spin_ = spin_ + 1) {                          \
        }

/* A function that is neither inlined, cloned nor left by a tail call. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
