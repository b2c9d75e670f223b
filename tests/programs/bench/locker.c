/* locker PAIRS: a thread locks and unlocks a mutex that no other wants, and times that. It is not
 * the first thread, since glibc leaves out its atomic instructions while there is only one. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "stopwatch.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *run(void *argument) {
    long pairs = atol(argument);
    double start = now_ns();
    for (long i = 0; i < pairs; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    printf("ns each: %f\n", (now_ns() - start) / pairs);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    return argc != 2 || pthread_create(&thread, NULL, run, argv[1]) || pthread_join(thread, NULL);
}
