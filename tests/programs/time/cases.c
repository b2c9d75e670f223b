/* Programs whose time is easy to charge to the wrong place. The argument names one. */
#define _GNU_SOURCE
#include "../cpu/burn.h"
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

#define SPIN_UNTIL(clock, end)                                                                     \
    while (now(clock) < (end))                                                                     \
        for (volatile int spin = 0; spin < 2000; spin++)

FRAME static void first_half(long end) { SPIN_UNTIL(CLOCK_MONOTONIC, end); }
FRAME static void second_half(long end) { SPIN_UNTIL(CLOCK_MONOTONIC, end); }

/* Its cycle is the default period. It prints each half's CPU time. */
static void lockstep(void)
{
    const long cycle = 1000000000 / 999;
    long used[2] = {0, 0};
    while (used[0] + used[1] < 600000000) {
        long before = now(CLOCK_THREAD_CPUTIME_ID), wall = now(CLOCK_MONOTONIC);
        long start = wall - wall % cycle;
        int is_second = wall >= start + cycle / 2;
        is_second ? second_half(start + cycle) : first_half(start + cycle / 2);
        used[is_second] += now(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    printf("%ld %ld\n", used[0], used[1]);
}

FRAME static void *errand(void *unused)
{
    SPIN_UNTIL(CLOCK_THREAD_CPUTIME_ID, 500000);
    return unused;
}

/* Each thread lasts half a period. It prints all its CPU time. */
static void short_threads(void)
{
    for (int count = 0; count < 1000; count++) {
        pthread_t thread;
        pthread_create(&thread, 0, errand, 0);
        pthread_join(thread, 0);
    }
    printf("%ld\n", now(CLOCK_PROCESS_CPUTIME_ID));
}

static sem_t bell;

/* It rings, and keeps its CPU. */
static void *hog(void *unused)
{
    for (int rings;;)
        if (sem_getvalue(&bell, &rings) == 0 && rings == 0)
            sem_post(&bell);
    return unused;
}

static long time_without_cpu(void)
{
    long waited = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || fscanf(file, "%*d %ld", &waited) != 1)
        abort();
    fclose(file);
    return waited;
}

FRAME static void doze(void)
{
    long before = time_without_cpu();
    for (int count = 0; count < 30; count++)
        sem_wait(&bell);
    printf("%ld\n", time_without_cpu() - before);
}

/* Each wake-up finds its CPU taken. It prints how long the kernel says that it has waited. */
static void wake_ups(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    sem_init(&bell, 0, 0);
    pthread_create(&thread, 0, hog, 0);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    doze();
}

FRAME static void job(int is_last)
{
    BURN(is_last ? 100 : 0);
    if (is_last)
        exit(0);
}

static void unfinished(void)
{
    job(0);
    job(1);
}

/* It lasts until a line comes. */
FRAME static void shift(void)
{
    puts("begun");
    fflush(stdout);
    getchar();
}

FRAME static void bottom(void) { BURN(20); }
FRAME static void descend(int levels) { levels ? descend(levels - 1) : bottom(); }
static void deep(void) { descend(6000); }

/* Until the child is in a system call on the semaphore. */
FRAME static void hold(sem_t *gate, int child)
{
    char path[64];
    sprintf(path, "/proc/%d/syscall", child);
    for (void *first_argument = 0; first_argument != gate; usleep(1000)) {
        FILE *file = fopen(path, "r");
        if (fscanf(file, "%*d %p", &first_argument) != 1)
            first_argument = 0;
        fclose(file);
    }
    sem_post(gate);
}

/* Two processes take turns at a semaphore, as at a mutex. */
static void semaphore(void)
{
    sem_t *gate = mmap(0, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(gate, 1, 1);
    for (int round = 0; round < 3; round++) {
        sem_wait(gate);
        int child = fork();
        if (child == 0) {
            sem_wait(gate);
            sem_post(gate);
            _exit(0);
        }
        hold(gate, child);
        wait(0);
    }
}

int main(int argc, char **argv)
{
#define CASE(name) if (!strcmp(argv[argc - 1], #name)) name();
    CASE(lockstep) CASE(short_threads) CASE(wake_ups) CASE(unfinished) CASE(shift) CASE(deep) CASE(semaphore)
    return 0;
}
