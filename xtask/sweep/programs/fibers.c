/* Fibers on small stacks with a guard page, which a timer's handler interrupts on a stack of its own. */
#include "gate.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum { FIBERS = 8, TURNS = 300, STACK = 16384 };

static ucontext_t scheduler, fibers[FIBERS];
static unsigned long sum;
static char text[64] = "some text";

static stack_t guarded_stack(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, page + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, page, PROT_NONE);
    return (stack_t){.ss_sp = start + page, .ss_size = STACK};
}

static void on_timer(int signal) {
    write(1, &signal, 0);
}

static void run_fiber(int number) {
    for (;;) {
        for (int step = 0; step < 20000; step++)
            sum = sum * 31 + step;
        sum += strspn(text, "emos");
        swapcontext(&fibers[number], &scheduler);
    }
}

int main(int argc, char **argv) {
    (void)argv;
    stack_t signal_stack = guarded_stack();
    sigaltstack(&signal_stack, NULL);
    struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int n = 0; n < FIBERS; n++) {
        getcontext(&fibers[n]);
        fibers[n].uc_stack = guarded_stack();
        makecontext(&fibers[n], (void (*)(void))run_fiber, 1, n);
    }
    if (argc == 1)
        gate();
    for (int turn = 0; turn < TURNS * FIBERS; turn++)
        swapcontext(&scheduler, &fibers[turn % FIBERS]);
    printf("%lx\n", sum);
    return 0;
}
