/* Passes through the kinds of code that are hard to unwind on machines with a link register. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STOP __attribute__((noipa, used))

static volatile int size = 40;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

STOP void touch(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

STOP int leaf(int n) { return n * size + 1; }

STOP int tail_call(int n) { return leaf(n + 1); }

STOP int through_pointer(int (*next)(int), int n) { return next(n + leaf(n)); }

STOP long saves_registers(void)
{
    long a = leaf(1), b = leaf(2), c = leaf(3), d = leaf(4), e = leaf(5), f = leaf(6), g = leaf(7);
    double x = size * 0.5;
    touch(0);
    return a * leaf(b) + b * c + d * e + f * g + (long)(x * leaf(8));
}

STOP int recursive(int depth) { return depth ? leaf(recursive(depth - 1)) + depth : 0; }

STOP int variadic(int count, ...)
{
    va_list list;
    va_start(list, count);
    while (count--)
        leaf(va_arg(list, int));
    va_end(list);
    return size;
}

STOP int with_switch(int n)
{
    switch (n) {
    case 0: return leaf(3) + 1;
    case 1: return tail_call(5) * 3;
    case 2: return size;
    case 3: return recursive(1) - 7;
    case 4: return leaf(leaf(n)) ^ 9;
    case 5: return leaf(size) << 2;
    default: return 0;
    }
}

STOP void large_frame(void)
{
    char memory[5000];
    touch(memory);
}

STOP void with_alloca(void)
{
    char *memory = alloca(size);
    touch(memory);
    saves_registers();
    touch(memory);
}

STOP void handler(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    touch(&number);
}

STOP void handler_with_info(int number, siginfo_t *info, void *context)
{
    with_alloca();
    touch(&number);
}

STOP void *thread(void *unused)
{
    pthread_mutex_lock(&lock);
    free(malloc(size));
    pthread_mutex_unlock(&lock);
    return unused;
}

STOP void start_a_thread(void)
{
    pthread_t id;
    pthread_create(&id, 0, thread, 0);
    pthread_join(id, 0);
}

STOP __attribute__((noreturn)) void finish(void)
{
    touch(0);
    start_a_thread();
    exit(0);
}

int main(void)
{
    char text[32];
    with_alloca();
    large_frame();
    through_pointer(tail_call, recursive(3) + variadic(2, 1, 2));
    for (int n = 0; n < 7; n++)
        with_switch(n);
    snprintf(text, sizeof text, "%d %s", size, "words");

    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    struct sigaction action = { .sa_sigaction = handler_with_info, .sa_flags = SA_SIGINFO };
    sigaction(SIGUSR1, &action, 0);
    raise(SIGUSR1);
    finish();
}
