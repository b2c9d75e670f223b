/* caller CALLS THREADS: one or two threads each call callee.c's function, and time that. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "stopwatch.h"

long callee(long);
static long calls;

static void *run(void *cost) {
    double start = now_ns();
    for (long i = 0; i < calls; i++)
        callee(i);
    *(double *)cost = (now_ns() - start) / calls;
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    calls = atol(argv[1]);
    double costs[2] = {0, 0};
    int has_second = atoi(argv[2]) > 1;
    pthread_t second;
    if (has_second)
        pthread_create(&second, NULL, run, &costs[1]);
    run(&costs[0]);
    if (has_second)
        pthread_join(second, NULL);
    printf("ns each: %f\n", (costs[0] + costs[1]) / (1 + has_second));
}
