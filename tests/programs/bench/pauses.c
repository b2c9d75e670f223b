/* Runs a shell command, and prints the longest that any of its eight threads was held up meanwhile. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static atomic_int is_ending;

__attribute__((noipa)) long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *tick(void *unused)
{
    long longest = 0;
    for (long last = nanoseconds(); !is_ending && !unused;) {
        usleep(500);
        long now = nanoseconds();
        longest = now - last - 500000 > longest ? now - last - 500000 : longest;
        last = now;
    }
    return (void *)longest;
}

int main(int argc, char **argv)
{
    pthread_t threads[8];
    long longest = 0;
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], 0, tick, 0);
    int status = argc < 2 || system(argv[1]);
    is_ending = 1;
    for (int i = 0; i < 8; i++) {
        void *its;
        pthread_join(threads[i], &its);
        longest = (long)its > longest ? (long)its : longest;
    }
    printf("longest pause: %ld\n", longest);
    return status;
}
