/* Threads that share a lock and the heap. An argument skips the gate, and may name a bug to commit. */
#include "gate.h"
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 3, ROUNDS = 3000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *bug = "";
long total;
volatile int unguarded;

int twice(int number) {
    return 2 * number;
}

static void *work(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        char *text = malloc(32);
        int length = snprintf(text, 32, "%d", twice(round));
        pthread_mutex_lock(&lock);
        total += length;
        pthread_mutex_unlock(&lock);
        free(text);
    }
    return unused;
}

static void *race(void *unused) {
    unguarded = 1;
    return unused;
}

static void *commit_bug(void *unused) {
    volatile char *volatile block = malloc(8);
    if (!strcmp(bug, "overflow"))
        block[8] = 1;
    if (!strcmp(bug, "uninitialised") && block[0])
        puts("set");
    if (!strcmp(bug, "wrap"))
        unguarded = INT_MAX - 1 + (int)strlen(bug);
    for (int n = 0; n < 100 && !strcmp(bug, "leak"); n++)
        block = malloc(8);
    if (!strcmp(bug, "race")) {
        pthread_t other;
        pthread_create(&other, NULL, race, NULL);
        while (!unguarded) {
        }
        pthread_join(other, NULL);
    }
    free((void *)block);
    return unused;
}

void report(void) {
    printf("total %ld\n", total);
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    if (argc > 1)
        bug = argv[1];
    else
        gate();
    for (int n = 0; n < THREADS; n++)
        pthread_create(&threads[n], NULL, work, NULL);
    for (int n = 0; n < THREADS; n++)
        pthread_join(threads[n], NULL);
    commit_bug(NULL);
    report();
    return 0;
}
