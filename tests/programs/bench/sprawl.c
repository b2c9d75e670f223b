/* Usage: sprawl EVENTS SECONDS. Four threads share that much CPU time and that many events, along
 * call paths that are chosen at random, so that their stacks do not compress to nothing. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <tracewright.h>

#define THREADS 4
#define DEPTH 7

typedef void Step(uint64_t path, int depth);
static Step *const steps[8];
static long events;
static double seconds;

#define STEP(name)                                                        \
    __attribute__((noipa)) static void name(uint64_t path, int depth)     \
    {                                                                     \
        if (depth > 0)                                                    \
            steps[path % 8](path / 8, depth - 1);                         \
        for (volatile int spin = 0; spin < (depth ? 5 : 300); spin++) {}  \
    }
STEP(accept_request) STEP(decode) STEP(validate) STEP(look_up)
STEP(transform) STEP(merge) STEP(encode) STEP(store)
static Step *const steps[8] = {accept_request, decode, validate, look_up, transform, merge, encode, store};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void *work(void *seed)
{
    uint64_t state = (uintptr_t)seed;
    for (long fired = 0; fired < events;) {
        for (int turn = 0; turn < 200; turn++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            accept_request(state >> 32, DEPTH);
        }
        for (long due = events * cpu_seconds() / seconds; fired < due && fired < events; fired++)
            TW_EVENT(bench, request, TW_U64(id, fired), TW_U32(size, (state >> 20 ^ fired * 977) % 4096));
    }
    return 0;
}

int main(int count, char **words)
{
    pthread_t threads[THREADS];
    if (count != 3)
        return 2;
    events = atol(words[1]) / THREADS;
    seconds = atof(words[2]) / THREADS;
    for (long index = 0; index < THREADS; index++)
        pthread_create(&threads[index], 0, work, (void *)(index + 1));
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], 0);
    return 0;
}
