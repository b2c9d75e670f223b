#pragma once

#include <pthread.h>
#include <stdio.h>
#include <time.h>

static inline double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

struct timed {
    void (*work)(void);
    double nanoseconds;
};

static inline void *run_timed(void *argument) {
    struct timed *timed = (struct timed *)argument;
    double start = now_ns();
    timed->work();
    timed->nanoseconds = now_ns() - start;
    return NULL;
}

/* Runs `work` on one or two threads, and prints what each of its `count` steps takes. */
static inline void print_cost(void (*work)(void), double count, int threads) {
    struct timed first = {work, 0}, second = {work, 0};
    pthread_t thread;
    if (threads > 1) pthread_create(&thread, NULL, run_timed, &second);
    run_timed(&first);
    if (threads > 1) pthread_join(thread, NULL);
    printf("ns each: %f\n", (first.nanoseconds + second.nanoseconds) / count / (threads > 1 ? 2 : 1));
}
