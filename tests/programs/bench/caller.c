/* caller CALLS THREADS: one or two threads each call callee.c's function, and time that. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "stopwatch.h"

long callee(long);
static long calls;

static void work(void) {
    for (long i = 0; i < calls; i++)
        callee(i);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    calls = atol(argv[1]);
    print_cost(work, calls, atoi(argv[2]));
}
