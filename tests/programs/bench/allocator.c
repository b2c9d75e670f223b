/* allocator COUNT THREADS [varied]: times a malloc and a free, 20 frames deep. With `varied`, the
 * innermost four frames are chosen at random for each. */
#include "stopwatch.h"

#include <stdlib.h>

#define KEPT __attribute__((noinline, noipa))
/* It keeps a call from becoming a jump. */
#define AFTER_CALL() __asm__ __volatile__("")

static long count;
static int is_varied;

static KEPT void left(int depth, unsigned turns);
static KEPT void right(int depth, unsigned turns);

static inline __attribute__((always_inline)) void turn(int depth, unsigned turns) {
    if (depth == 0) {
        void *volatile block = malloc(48);
        free(block);
    } else {
        (turns & 1 ? right : left)(depth - 1, turns >> 1);
    }
    AFTER_CALL();
}

static KEPT void left(int depth, unsigned turns) { turn(depth, turns); }
static KEPT void right(int depth, unsigned turns) { turn(depth, turns); }

static KEPT void descend(int depth) {
    if (depth > 0) {
        descend(depth - 1);
    } else {
        for (unsigned long i = 0; i < (unsigned long)count; i++)
            left(4, is_varied ? (i * i * 0x9e3779b97f4a7c15) >> 60 : 0);
    }
    AFTER_CALL();
}

static void work(void) { descend(9); }

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    count = atol(argv[1]);
    is_varied = argc > 3;
    print_cost(work, count, atoi(argv[2]));
    return 0;
}
