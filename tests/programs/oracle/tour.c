/* Passes once through each kind of code that is hard to unwind. Link with ../lock-stub/stub.S. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define STOP __attribute__((noinline, used))

void unlock(void);

static volatile int size = 40;

STOP void touch(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

STOP void saves_registers(void)
{
    touch(0);
    __asm__ volatile("xor %%ebx, %%ebx; xor %%ebp, %%ebp" : : : "rbx", "rbp", "r12", "r15");
}

/* Alignment and alloca together make GCC keep the CFA in r10, and then behind rbp. */
STOP void realigned(void)
{
    _Alignas(64) char aligned[64];
    touch(aligned);
    touch(alloca(size));
    saves_registers();
    touch(aligned);
}

/* Its CFA is based on rbp, which its callees therefore have to give back. */
STOP void with_alloca(void)
{
    char *memory = alloca(size);
    realigned();
    saves_registers();
    touch(memory);
}

STOP void handler(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    with_alloca();
    touch(&number);
}

STOP void *thread(void *unused) { return unused; }

STOP __attribute__((noreturn)) void finish(void) { exit(0); }

/* The call is its last instruction. */
STOP void on_fiber(void) { finish(); }

int main(void)
{
    with_alloca();
    unlock();

    signal(SIGUSR1, handler);
    raise(SIGUSR1);

    pthread_t id;
    pthread_create(&id, 0, thread, 0);
    if (vfork() == 0)
        _exit(0);

    static ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_size = 32 << 10;
    fiber.uc_stack.ss_sp = alloca(fiber.uc_stack.ss_size);
    makecontext(&fiber, on_fiber, 0);
    setcontext(&fiber);
    return 1;
}
