// heap TURNS THREADS: prints the nanoseconds for a malloc and a free, 20 frames deep.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long turns;

__attribute__((noinline)) static void descend(int frames, size_t size) {
    if (frames > 1) {
        descend(frames - 1, size);
    } else {
        void *block = malloc(size);
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
    }
    // This keeps the calls from becoming jumps.
    __asm__ volatile("");
}

static void *work(void *unused) {
    for (long turn = 0; turn < turns; turn++) descend(20, 16 + turn % 8 * 16);
    return unused;
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    turns = atol(arguments[1]);
    int threads = atoi(arguments[2]);
    pthread_t others[threads];
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int index = 1; index < threads; index++) pthread_create(&others[index], 0, work, 0);
    work(0);
    for (int index = 1; index < threads; index++) pthread_join(others[index], 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.2f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / turns);
}
