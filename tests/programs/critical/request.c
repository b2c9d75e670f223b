// A request waits on a pipe for a child, which waits for its own thread, beside a busy bystander.
// Each step prints its name and the nanoseconds that it took.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

static atomic_int is_over;

static inline __attribute__((always_inline)) long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

#define SPIN(time)                                             \
    for (long end = now() + (time); now() < end;)              \
        for (volatile int turn = 0; turn < 10000; turn++) {    \
        }

#define STEP(name, work)                                       \
    __attribute__((noinline)) void name(void) {                \
        long start = now();                                    \
        work;                                                  \
        dprintf(1, #name " %ld\n", now() - start);             \
    }

STEP(parse, SPIN(80 * MS))
STEP(read_disk, usleep(120000))
STEP(crunch, SPIN(160 * MS))
STEP(format, SPIN(100 * MS))
STEP(render, SPIN(60 * MS))

static void *bystander(void *unused) {
    while (!is_over) {
    }
    return unused;
}

static void *helper(void *unused) {
    read_disk();
    crunch();
    return unused;
}

static void backend(int requests, int replies) {
    char byte;
    pthread_t thread;
    while (read(requests, &byte, 1) == 1) {
        pthread_create(&thread, NULL, helper, NULL);
        pthread_join(thread, NULL);
        format();
        if (write(replies, &byte, 1) != 1) {
            exit(1);
        }
    }
    exit(0);
}

__attribute__((noinline)) void request(int requests, int replies) {
    char byte = 0;
    parse();
    if (write(requests, &byte, 1) != 1 || read(replies, &byte, 1) != 1) {
        exit(1);
    }
    render();
}

int main(void) {
    int requests[2];
    int replies[2];
    pthread_t thread;
    if (pipe(requests) || pipe(replies)) {
        return 1;
    }
    if (fork() == 0) {
        close(requests[1]);
        backend(requests[0], replies[1]);
    }
    pthread_create(&thread, NULL, bystander, NULL);
    long start = now();
    request(requests[1], replies[0]);
    dprintf(1, "request %ld\n", now() - start);
    is_over = 1;
    pthread_join(thread, NULL);
    close(requests[1]);
    wait(NULL);
}
