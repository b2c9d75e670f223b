/* Legal things that few programs do. The first argument names one, and each calls `step` ten times. */
#define _GNU_SOURCE
#include "../cpu/burn.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MODE(name) (strcmp(argv[1], name) == 0)
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

static volatile long total;

FRAME void step(int number)
{
    for (int round = 0; round < 100; round++)
        total += number;
}

FRAME int steps(void *unused)
{
    for (int number = 0; number < 10; number++)
        step(number);
    return 0;
}

static void spin_in_fiber(void)
{
    for (volatile long turn = 0; turn < 200000000; turn++)
        ;
}

/* The stack has room for this code, and none for a signal's frame. */
static void run_small_fiber(void)
{
    char *pages = mmap(0, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE) == 0);
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = pages + 4096, .ss_size = 512};
    fiber.uc_link = &caller;
    makecontext(&fiber, spin_in_fiber, 0);
    swapcontext(&caller, &fiber);
}

static long resident_megabytes(void)
{
    long pages;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) == 1);
    return pages * getpagesize() >> 20;
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, 0);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
        steps(0);
        puts("done");
        fflush(stdout);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (MODE("copies-a-variable")) {
        /* As node does. The executable then has its own copy, which starts as zero. */
        extern void *__libc_stack_end;
        CHECK(__libc_stack_end != 0);
    } else if (MODE("small-fiber")) {
        run_small_fiber();
    } else if (MODE("asks-for-its-signal-stack")) {
        stack_t found;
        CHECK(sigaltstack(0, &found) == 0 && found.ss_flags == SS_DISABLE);
    } else if (MODE("forbids-cycles")) {
        CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    } else if (MODE("locks-memory")) {
        CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 && resident_megabytes() < 8);
    } else if (MODE("fills-its-address-space")) {
        void *volatile block = malloc(200 << 20);
        CHECK(block != 0);
    } else if (MODE("shares-memory")) {
        static char stack[1 << 18];
        pid_t child = clone(steps, stack + sizeof stack, CLONE_VM | SIGCHLD, 0);
        steps(0);
        return waitpid(child, 0, 0) != child;
    } else if (MODE("main-leaves")) {
        pthread_t thread;
        pthread_create(&thread, 0, outlive_main, (void *)pthread_self());
        pthread_exit(0);
    }
    steps(0);
    printf("%ld\n", total);
}
