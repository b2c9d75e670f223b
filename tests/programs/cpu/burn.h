/* Spends a known amount of the calling thread's CPU time, whatever else the machine is doing. */
#include <time.h>

static inline long clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline long thread_ms(void) { return clock_ms(CLOCK_THREAD_CPUTIME_ID); }

/* Asking for its CPU time lets the scheduler end a thread's turn. On a busy machine it may then never
 * be running at a tick, which is when CPU timers fire. With SELDOM, it asks only when it may be done. */
#ifdef SELDOM
#define UNTIL(end)                                                                                 \
    for (long wall_ = clock_ms(CLOCK_MONOTONIC) + (end)-thread_ms();                               \
         clock_ms(CLOCK_MONOTONIC) < wall_;)
#else
#define UNTIL(end)
#endif

#define BURN(ms)                                                                                   \
    for (long end_ = thread_ms() + (ms); thread_ms() < end_;)                                      \
        UNTIL(end_) for (volatile int spin_ = 0; spin_ < 100000; spin_ = spin_ + 1) {              \
        }

/* A function that is neither inlined, cloned nor left by a tail call. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
