/* Uses every signal and timer that a profiler might want, sleeps, and contends for the loader and the
 * allocator. It prints what it found disturbed, or "ok". With an argument, it blocks signal 33. */
#define _GNU_SOURCE
#include "burn.h"
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_int is_ending, ticks, faults;

static void check(int holds, const char *what)
{
    if (!holds && faults++ < 10)
        puts(what);
}

static void tick(int signal) { ticks += signal == SIGPROF; }

FRAME static void *load_and_allocate(void *unused)
{
    while (!is_ending) {
        void *library = dlopen("libm.so.6", RTLD_NOW), *volatile block = malloc(100000);
        free(block);
        check(library && !dlclose(library), "a plugin failed");
    }
    return unused;
}

FRAME static void *work_and_sleep(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, 0);
    while (!is_ending) {
        for (volatile int spin = 0; spin < 300000; spin = spin + 1) {
        }
        check(usleep(100) == 0 && poll(0, 0, 1) == 0, "a sleep was interrupted");
    }
    return unused;
}

FRAME static void *wait_for_good(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[4];
    if (argc > 1 && argv[1]) {
        unsigned long long mask = 1ULL << 32;
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, 0, 8);
        BURN(500);
        return 0;
    }
    for (int signal_number = 1; signal_number <= SIGRTMAX; signal_number++)
        signal(signal_number, SIG_DFL);
    signal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, 0);
    pthread_create(&threads[0], 0, load_and_allocate, 0);
    pthread_create(&threads[1], 0, load_and_allocate, 0);
    pthread_create(&threads[2], 0, work_and_sleep, 0);
    pthread_create(&threads[3], 0, wait_for_good, 0);
    signal(SIGCHLD, tick);
    BURN(400);
    unsigned long action[5] = {0};
    syscall(SYS_rt_sigaction, 33, 0, action, 8);
    check(action[3] >> (SIGCHLD - 1) & 1, "a handler could run on top of the agent's");
    is_ending = 1;
    pthread_join(threads[2], 0);
    /* libc does both of these by signals of its own. */
    check(setuid(getuid()) == 0 && pthread_cancel(threads[3]) == 0, "libc's signals failed");
    for (int i = 0; i < 4; i++)
        if (i != 2)
            pthread_join(threads[i], 0);
    long expected = clock() / 20000;
    check(ticks >= expected / 4 && ticks <= expected + 10, "its own timer ticked wrongly");
    if (!faults)
        puts("ok");
    return faults != 0;
}
