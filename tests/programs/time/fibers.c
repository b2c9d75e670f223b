/* Fibers wait inside `turn`, and each is resumed on another thread than the one that it left. */
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

enum { FIBERS = 300, STACK = 1 << 16 };

static ucontext_t fibers[FIBERS], scheduler;

__attribute__((noipa)) int turn(int fiber)
{
    swapcontext(&fibers[fiber], &scheduler);
    return fiber + 1000;
}

static void live(int fiber)
{
    turn(fiber);
    setcontext(&scheduler);
}

static void *run_all(void *unused)
{
    for (int fiber = 0; fiber < FIBERS; fiber++)
        swapcontext(&scheduler, &fibers[fiber]);
    return unused;
}

int main(void)
{
    for (int fiber = 0; fiber < FIBERS; fiber++) {
        getcontext(&fibers[fiber]);
        fibers[fiber].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
        makecontext(&fibers[fiber], (void (*)(void))live, 1, fiber);
    }
    pthread_t thread;
    pthread_create(&thread, 0, run_all, 0);
    pthread_join(thread, 0);
    run_all(0);
}
