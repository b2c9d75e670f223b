/* Two calls that overlap, as the first ends while the second is still running on its fiber. */
#include <ucontext.h>
#include <unistd.h>

static ucontext_t home, fiber;

__attribute__((noipa)) void second(void)
{
    swapcontext(&fiber, &home);
    usleep(1000);
}

__attribute__((noipa)) void first(void)
{
    swapcontext(&home, &fiber);
    usleep(1000);
}

__attribute__((noipa)) void last(void) { _exit(0); }

static void start(void)
{
    second();
    setcontext(&home);
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, start, 0);
    first();
    swapcontext(&home, &fiber);
    last();
}
